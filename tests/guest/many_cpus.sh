# shellcheck shell=dash
# Runs inside a guest with 64 CPUs, with work on a few of them.
for cpu in 0 31 32 63; do
	taskset -c "$cpu" busy "cpu-$cpu" &
	workers="$workers $!"
done
stackprof-bpf -a -F 19 -d 12 -o /out/many.jsonl 2>/out/many.log
echo $? >/out/many.status
# shellcheck disable=SC2086
kill $workers
