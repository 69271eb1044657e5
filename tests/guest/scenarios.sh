# shellcheck shell=dash
# Runs inside a guest. Each scenario leaves NAME.jsonl, NAME.log and NAME.status in /out.
[ "$0" = /script ] || exit 1 # It takes CPUs offline, so it must not run anywhere else.

# Under emulation the first unwind tables take seconds to build, and samples are lost meanwhile.
wait_until_calm() {
	before=-100
	for _ in $(seq 20); do
		ticks=$(awk '{ print $14 + $15 }' "/proc/$profiler/stat") || return
		[ $((ticks - before)) -lt 20 ] && return
		before=$ticks
		sleep 1
	done
}

start_recording() {
	scenario=$1
	stackprof-bpf -a -F 99 -o "/tmp/$scenario.eventlog" 2>"/out/$scenario.log" &
	profiler=$!
	while [ -d "/proc/$profiler" ] && ! stat -c %N "/proc/$profiler"/fd/* 2>&1 | grep -q perf_event; do
		sleep 0.2
	done
	wait_until_calm
}

stop_recording() {
	kill "$profiler"
	wait "$profiler"
	echo $? >"/out/$scenario.status"
	stackprof-bpf convert "/tmp/$scenario.eventlog" -o "/out/$scenario.jsonl" 2>>"/out/$scenario.log"
}

run_for() {
	seconds=$1
	shift
	"$@" &
	sleep "$seconds"
	kill -STOP $!
	sleep 0.2
	cut -d " " -f 1 /proc/$!/schedstat >/tmp/used-ns
	kill -KILL $!
	wait $! 2>/dev/null
}

# The kernel forgets a BPF program's name when it is unloaded, so this one outlives the recording.
load_program_and_stop() {
	busy bpf &
	loader=$!
	sleep 3
	stop_recording
	kill "$loader"
}

set_second_cpu() {
	echo "$1" >/sys/devices/system/cpu/cpu1/online
}

busy sort &
started_earlier=$!
STACKPROF_CHECK_KERNEL_WALK=1 start_recording host
for work in clock read signal; do
	run_for 3 busy "$work"
done
load_program_and_stop
kill "$started_earlier"

set_second_cpu 0
start_recording hotplug
set_second_cpu 1
run_for 3 taskset -c 1 busy plugged-in
set_second_cpu 0
run_for 3 busy unplugged
set_second_cpu 1
run_for 3 taskset -c 1 busy plugged-again
stop_recording

echo 2 >/proc/sys/kernel/kptr_restrict
start_recording hidden
run_for 3 busy read
load_program_and_stop

start_recording clock
run_for 2 busy before-the-change
date -s "@$(($(date +%s) - 3600))" >/dev/null
run_for 4 busy after-the-change
cp /tmp/used-ns /out
stop_recording

stackprof-bpf --off-cpu -o /out/off-cpu.jsonl -- sleep 1 2>/out/off-cpu.log
echo $? >/out/off-cpu.status

stackprof-bpf doctor >/out/doctor.log 2>&1
echo $? >/out/doctor.status
