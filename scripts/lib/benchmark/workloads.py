"""The programs that are profiled. Each runs until it is killed."""

from dataclasses import dataclass, field
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[3]
PROGRAMS = REPOSITORY / "tests/programs"


@dataclass
class Workload:
    """Shell commands, run in a scratch folder. Only the servers are profiled."""

    servers: list[str]
    clients: list[str] = field(default_factory=list)
    prepare: list[str] = field(default_factory=list)

    def __add__(self, other: "Workload") -> "Workload":
        return Workload(
            self.servers + other.servers, self.clients + other.clients, self.prepare + other.prepare
        )


def forever(command: str) -> str:
    return f"while :; do {command} || sleep 0.1; done"


def deep(name: str, flag: str) -> Workload:
    """With main, libc's frames and the leaf, the stack is 40 frames deep."""
    build = f"gcc -O2 {flag} -D_GNU_SOURCE {PROGRAMS}/shapes.c -o {name}"
    return Workload([f"exec ./{name} recursion 1e6 34"], prepare=[build])


AS_POSTGRES = "setpriv --reuid=postgres --regid=postgres --clear-groups"
POSTGRES_PATH = "PATH=$(echo /usr/lib/postgresql/*/bin | tr ' ' :):$PATH"
NGINX_CONFIGURATION = """daemon off; pid nginx.pid; error_log /dev/null; events {}
http { access_log off; server { listen 127.0.0.1:8080; location / { return 200 hello; } } }"""
NODE_SERVER = """require("http").createServer((request, response) =>
  response.end(JSON.stringify([...Array(300).keys()].map(n => ({n}))))).listen(8081, "127.0.0.1")"""
GO_SERVER = """package main
import ("encoding/json"; "net/http")
func main() { http.ListenAndServe("127.0.0.1:8082", http.HandlerFunc(
  func(w http.ResponseWriter, r *http.Request) {
    json.NewEncoder(w).Encode(make([]int, 999))
  })) }"""
SQL = """with recursive n(i) as (select 1 union all select i + 1 from n limit 300000)
select i % 999, count(distinct hex(i * i)) from n group by 1"""


def http_load(port: int) -> str:
    return forever(f"wrk -t1 -c4 -d60 http://127.0.0.1:{port}/")


WORKLOADS = {
    "deep": deep("deep", "-fomit-frame-pointer"),
    "deep-fp": deep("deep-fp", "-fno-omit-frame-pointer"),
    "redis": Workload(
        ["exec redis-server --bind 127.0.0.1 --save ''"],
        [forever("redis-benchmark -q -t set,get,lpush,lpop,lrange_100")],
    ),
    "clang": Workload(
        ["exec clang++ -O2 -c big.cc"],
        prepare=[
            """(echo '#include <map>
#include <regex>
template <int> struct K { int v; bool operator<(K o) const { return v < o.v; } };'
            for i in $(seq 3000); do
                echo "int f$i(std::map<K<$i>, std::string> m)"
                echo "{ m.erase({1}); return m[{2}].size(); }"
            done) >big.cc"""
        ],
    ),
    "postgres": Workload(
        [f"{POSTGRES_PATH} exec {AS_POSTGRES} postgres -D pg -k $PWD/pg -h '' -F"],
        [f"{POSTGRES_PATH}; export PGHOST=$PWD/pg PGUSER=postgres; "
         + forever("(pgbench -iq && pgbench -c2 -T600)")],
        [f"test -d pg || (install -d -o postgres pg; {POSTGRES_PATH} {AS_POSTGRES} initdb -N pg)"],
    ),
    "build": Workload([forever(f"make -C {REPOSITORY} -B -j2 BUILD=$PWD/build")]),
    "nginx": Workload(
        ["exec nginx -p $PWD -c nginx.conf"],
        [http_load(8080)],
        [f"echo '{NGINX_CONFIGURATION}' >nginx.conf"],
    ),
    "node": Workload([f"exec node --perf-basic-prof -e '{NODE_SERVER}'"], [http_load(8081)]),
    "go": Workload(
        ["exec ./server"], [http_load(8082)], [f"echo '{GO_SERVER}' >server.go; go build server.go"]
    ),
    "xz": Workload(["exec xz -9 --stdout /dev/urandom"]),
    "python3": Workload(
        ["exec /usr/bin/python3 -c 'import ast, inspect\n"
         "while 1: ast.dump(ast.parse(inspect.getsource(ast)))'"]
    ),
    "perl": Workload(["exec perl -e '%h = map { $_ => qq(x$_) } 1 .. 500, sort keys %g while 1'"]),
    "sqlite": Workload([forever(f"sqlite3 :memory: '{SQL}'")]),
    "openssl": Workload(
        [forever("openssl speed -seconds 1 -bytes 8192 -evp chacha20 rsa2048 ecdsap384")]
    ),
    "ruby": Workload(
        ["exec ruby -rjson -e 'loop { JSON.parse((1..999).map { |n| {n => n.to_s} }.to_json) }'"]
    ),
    "ffmpeg": Workload(["exec ffmpeg -nostdin -f lavfi -i testsrc2=s=vga -c:v libx264 -f null -"]),
}  # fmt: skip
WORKLOADS["mixed"] = sum(
    (WORKLOADS[name] for name in ("postgres", "nginx", "node", "go", "build")), WORKLOADS["redis"]
)
