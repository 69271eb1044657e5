"""Python workloads: snake.py NAME. Most print a line and then run until they are ended."""

import os
import sys
import threading
import time


def spin(seconds):
    end = time.process_time() + seconds
    while time.process_time() < end:
        sum_squares()


def sum_squares():
    total = 0
    for number in range(20000):  # line: loop
        total += number * number  # line: body
    return total


def ready():
    print("ready", flush=True)


class Shape:
    def __init__(self):
        self.measure()  # line: measure

    @staticmethod
    def measure():
        def größe():
            ready()
            while True:
                sum_squares()  # line: call

        größe()


def nested():
    Shape()


def numbers():
    while True:
        yield sum_squares()


def relay():
    yield from numbers()


def generators():
    ready()
    for _ in relay():
        pass


async def step(pause):
    sum_squares()
    await pause(0)


async def first_task(pause):
    while True:
        await step(pause)


async def second_task(pause):
    while True:
        await step(pause)


def coroutines():
    import asyncio

    async def both():
        ready()
        await asyncio.gather(first_task(asyncio.sleep), second_task(asyncio.sleep))

    asyncio.run(both())


def left():
    print(threading.get_native_id(), flush=True)
    spin(1e9)


def right():
    spin(1e9)


def threads():
    threading.Thread(target=right).start()
    for _ in range(20):
        threading.Thread(target=time.sleep, args=(1e6,)).start()
    threading.Thread(target=left).start()


def called_back():
    sum_squares()


def through_c():
    import ctypes

    library = ctypes.CDLL(sys.argv[2])
    callback = ctypes.CFUNCTYPE(None)(called_back)
    ready()
    library.call_forever(callback)


def worker():
    spin(0.004)


def forks():
    ready()
    sys.stdin.readline()
    for _ in range(60):
        child = os.fork()
        if not child:
            worker()
            os._exit(0)
        os.waitpid(child, 0)


def reuse():
    """Each function takes the memory of the last, and is called by one that tells its number."""
    callers = {}
    for index in range(10):
        exec(f"def caller_{index}(function): function()", callers)
    addresses = set()
    for index in range(200):
        scope = {"spin": spin}
        source = "\n" * (index % 2) + f"def made_{index % 10}(): spin(0.001)"
        exec(compile(source, f"file_{index % 10}", "exec"), scope)
        function = scope.pop(f"made_{index % 10}")
        addresses.add(id(function.__code__))
        callers[f"caller_{index % 10}"](function)
        del function
    print(len(addresses))


def spawns():
    for _ in range(300):
        os.waitpid(os.posix_spawn("/bin/true", ["true"], {}), 0)


def hung():
    lock = threading.Lock()
    lock.acquire()
    ready()
    lock.acquire()  # line: hang


def naps():
    ready()
    while True:
        time.sleep(0.005)


def descend(depth):
    if depth:
        return descend(depth - 1)
    ready()
    while True:
        sum_squares()


def deep():
    sys.setrecursionlimit(2000)
    descend(699)


globals()[sys.argv[1]]()  # line: start
