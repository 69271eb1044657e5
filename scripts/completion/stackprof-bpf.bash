# shellcheck shell=bash
# Commands and options are taken from --help, so they are always those of the installed program.

_stackprof_bpf_words() {
	mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -W "$1" -- "$2")
}

_stackprof_bpf() {
	local program=${1/#\~/$HOME} current=$2 previous=$3 command=record commands index choices
	commands=$("$program" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p')
	COMPREPLY=()
	if ((COMP_CWORD > 1)) && grep -qxF -- "${COMP_WORDS[1]}" <<<"$commands"; then
		command=${COMP_WORDS[1]}
	fi
	for ((index = 1; index < COMP_CWORD; index++)); do
		if [[ ${COMP_WORDS[index]} == -- ]]; then
			((index + 1 == COMP_CWORD)) && mapfile -t COMPREPLY < <(compgen -c -- "$current")
			return 0
		fi
	done
	# Bash makes a word of the = in --by=line.
	[[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}

	case $previous in
	--by) choices='function line file module thread process container' ;;
	--sort) choices='self total name' ;;
	--format) choices='eventlog eventlog.zst html svg folded jsonl pprof speedscope otlp' ;;
	--root) choices='process thread' ;;
	--otlp-protocol) choices='http grpc' ;;
	--dialect) choices='a b' ;;
	--samples) choices='call-stack cost-centre' ;;
	-p | --pid) choices=$(cd /proc && echo [0-9]*) ;;
	*)
		if [[ $current == -* ]]; then
			choices="--help $("$program" "$command" --help |
				sed -nE 's/^  (-., |    )(--[a-z-]+).*/\2/p')"
		elif ((COMP_CWORD == 1)); then
			choices=$commands
		fi
		;;
	esac
	_stackprof_bpf_words "${choices:-}" "$current"
}

complete -o default -F _stackprof_bpf stackprof-bpf
