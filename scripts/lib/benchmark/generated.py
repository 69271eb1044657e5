"""Programs of a given size. Each is built in the current folder, and its command is returned.

They print a line when they are ready, and then spread their time over all their functions.
"""

import shutil
import subprocess
from pathlib import Path


def each(count: int, pattern: str, separator: str = "\n") -> str:
    """The pattern once for each number, which takes the place of every @."""
    return separator.join(pattern.replace("@", str(number)) for number in range(count))


def built(file: str, source: str, *compiler: str) -> list[str]:
    Path(file).write_text(source)
    subprocess.run([*compiler, "-o", "program", file], check=True, stdout=subprocess.DEVNULL)
    return ["./program"]


def c_with(functions: str, table: str) -> str:
    return f"""#include <stdio.h>
static volatile unsigned sink;
{functions}
static void (*volatile table[])(void) = {{ {table} }};
int main(void) {{
    puts("ready"), fflush(stdout);
    for (;;) for (size_t i = 0; i < sizeof table / sizeof *table; i++) table[i]();
}}"""


def c(count: int) -> list[str]:
    functions = each(count, "void f@(void) { for (int i = 0; i < 999; i++) sink += i ^ @; }")
    return built("main.c", c_with(functions, each(count, "f@", ",")), "gcc", "-O1", "-g")


def cpp(count: int) -> list[str]:
    template = """namespace space { template <int N> struct box {
        [[gnu::always_inline]] static void add(int i) { sink = sink + (i ^ N); }
        static void run() { for (int i = 0; i < 999; i++) add(i); } }; }"""
    source = c_with(template, each(count, "space::box<@>::run", ","))
    return built("main.cc", source, "g++", "-O1", "-g")


def rust(count: int) -> list[str]:
    source = f"""fn run<const N: u32>() {{ for i in 0..999 {{ std::hint::black_box(i ^ N); }} }}
static TABLE: &[fn()] = &[{each(count, "run::<@>", ",")}];
fn main() {{ println!("ready"); loop {{ for run in std::hint::black_box(TABLE) {{ run() }} }} }}"""
    return built("main.rs", source, "rustc", "-Copt-level=1", "-g")


def go(count: int) -> list[str]:
    source = f"""package main
import "fmt"
var sink int
{each(count, "func f@() { for i := 0; i < 999; i++ { sink += i ^ @ } }")}
var table = []func(){{ {each(count, "f@", ",")} }}
func main() {{ fmt.Println("ready"); for {{ for _, run := range table {{ run() }} }} }}"""
    return built("main.go", source, "go", "build")


def haskell(count: int) -> list[str]:
    function = "f@ :: Int -> Int\nf@ n = if n == 0 then @ else 1 + f@ (n - 1)"
    source = f"""module Main where
import Control.Exception
import System.IO
{each(count, function)}
main = putStrLn "ready" >> hFlush stdout >> mapM_ turn (cycle [10 .. 20])
turn n = mapM_ (\\run -> evaluate (run n)) [{each(count, "f@", ",")}]"""
    return built("Main.hs", source, "ghc", "-O0", "-g1")


def javascript(count: int) -> list[str]:
    function = "function f@() { for (let i = 0; i < 99; i++) sink ^= i + @ }"
    Path("main.js").write_text(f"""let sink = 0; const table = [{each(count, function, ",")}];
const turn = () => {{ for (const run of table) run() }};
turn(); require("fs").writeSync(1, "ready\\n"); for (;;) turn()""")
    return ["node", "--perf-basic-prof", "--always-sparkplug", "--no-opt", "main.js"]


def python(count: int) -> list[str]:
    functions = each(count, "def f@():\n    for i in range(99): i ^ @")
    Path("main.py").write_text(f"""{functions}
print("ready", flush=True)
while True:
    for run in [{each(count, "f@", ",")}]: run()""")
    return ["/usr/bin/python3", "main.py"]


def sleepers(count: int) -> list[str]:
    """Each thread waits a hundred times a second."""
    source = f"""#include <pthread.h>
#include <stdio.h>
#include <unistd.h>
static void *nap(void *unused) {{ for (;;) usleep(10000); }}
int main(void) {{
    for (int i = 0; i < {count}; i++) pthread_create(&(pthread_t){{0}}, 0, nap, 0);
    puts("ready"), fflush(stdout), pause();
}}"""
    return built("main.c", source, "gcc", "-O1", "-g", "-pthread")


def libraries(count: int) -> list[str]:
    """It only maps them."""
    built("library.c", each(200, "int f@(int n) { return n * @; }"), "gcc", "-g", "-shared")
    names = [str(shutil.copy("program", f"./{number}.so")) for number in range(count)]
    source = """#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>
int main(int argc, char **argv) {
    while (*++argv) dlopen(*argv, RTLD_NOW);
    puts("ready"), fflush(stdout), pause();
}"""
    return built("main.c", source, "gcc") + names
