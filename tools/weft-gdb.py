"""Shows weft's tasks in gdb, in a live process or a core file.

    (gdb) source weft-gdb.py
    (gdb) help weft

It only reads memory, and needs no debug information for weft: the library exports a table of the offsets used here.
"""

import contextlib
import dataclasses
import os
import re
import struct

import gdb
import gdb.unwinder

WORD = 8
DEEPEST_INDENT = 32
LONGEST_NAME = 512
# Boost.Context pushes these and so leaves them, in this order, just below the return address.
SAVED_REGISTERS = ("r12", "r13", "r14", "r15", "rbx", "rbp")
# Mangled or not, as gdb's settings have it.
SWITCHING_FUNCTION = re.compile("boost.+fibers.+context.+resume")


def read(address, size):
    return bytes(gdb.selected_inferior().read_memory(address, size))


def words(address, count):
    return struct.unpack(f"{count}Q", read(address, count * WORD))


def word(address):
    return words(address, 1)[0]


def c_string(address):
    return gdb.Value(address).cast(gdb.lookup_type("char").pointer()).string("utf-8", "backslashreplace")


def printable(text):
    """Escapes what could forge a line or drive the terminal, and what gdb's character set may lack."""
    charset = gdb.host_charset()
    escaped = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
    return escaped.encode(charset, "backslashreplace").decode(charset)


def address_of(symbol):
    try:
        return int(gdb.parse_and_eval(f"(unsigned long) &{symbol}"))
    except gdb.error:
        raise gdb.GdbError("weft: there is no process, or it has not loaded libweft.") from None


class Layout(dict):
    """The library's table of offsets."""

    def __init__(self):
        super().__init__()
        entry = address_of("_ZN4weft6detail12debug_layout6fieldsE")
        while word(entry):
            self[c_string(word(entry))] = word(entry + WORD)
            entry += 2 * WORD

    def __missing__(self, name):
        raise gdb.GdbError(f"weft: this libweft has no {name}. Use the script that was installed with it.")

    def get_word(self, address, field):
        return word(address + self[field])


@dataclasses.dataclass
class Task:
    layout: Layout
    region: int
    depth: int

    def __post_init__(self):
        self.info = self.layout.get_word(self.region, "region.task")
        self.runnable = self.layout.get_word(self.region, "region.listener")

    def name(self):
        string = self.layout.get_word(self.info, "task.name")
        if not string:
            return "task"
        characters, length = words(string, 2)
        return read(characters, min(length, LONGEST_NAME)).decode("utf-8", "backslashreplace") if length else ""

    def site(self):
        location = self.layout.get_word(self.info, "task.site")
        if not location:
            return ""
        file, _function, line = struct.unpack("QQI", read(location, 2 * WORD + 4))
        return f"{os.path.basename(c_string(file))}:{line}"

    def state(self):
        if not self.runnable:
            return "running, sync"
        loop = self.layout.get_word(self.runnable, "runnable.started_on")
        if not loop:
            return "not started"
        if self.layout.get_word(loop, "loop.running_task") == self.runnable:
            return "running"
        what = self.layout.get_word(self.runnable, "runnable.waits_for")
        if not what or self.layout.get_word(self.runnable, "runnable.state") < self.layout["armed"]:
            return "ready"
        return "waiting for " + c_string(what)

    def line(self):
        cancelled = ", cancelled" if read(self.region + self.layout["region.level"], 1) != b"\0" else ""
        indent = "  " * min(self.depth, DEEPEST_INDENT)
        return indent + printable(f"{self.name()} ({self.site()}): {self.state()}{cancelled}")

    def saved_registers(self):
        """Those of a parked task, or None if they are not found."""
        if gdb.newest_frame().architecture().name() != "i386:x86-64":
            raise gdb.GdbError("weft: the stacks of parked tasks can be read only on x86-64.")
        carrier = self.layout.get_word(self.runnable, "runnable.stack")
        context = self.layout.get_word(carrier, "carrier.context")
        bottom = self.layout.get_word(carrier, "carrier.bottom")
        # Boost's layouts vary by version. A parked context points to its saved registers, which lie below it on
        # its own stack and end with an address in the function that switched away.
        for saved in (each for each in words(context, 32) if bottom <= each < context):
            values = words(saved, 12)
            for index in range(len(SAVED_REGISTERS), len(values)):
                if SWITCHING_FUNCTION.search(gdb.format_address(values[index])):
                    registers = dict(zip(SAVED_REGISTERS, values[index - len(SAVED_REGISTERS) : index]))
                    return {**registers, "rip": values[index], "rsp": saved + (index + 1) * WORD}
        return None

    def show(self, number, inspect=None):
        """Prints the task's line. If its stack is parked, calls `inspect` with the level of its innermost frame."""
        print(f"{number:4} {self.line()}")
        if inspect is None or self.state().startswith(("running", "not started")):
            return
        try:
            registers = self.saved_registers()
        except gdb.MemoryError:
            registers = None
        if registers is None:
            print("     Its stack cannot be read. gcore may have left it out: attach, or use the kernel's core file.")
            return
        with parked_stack.shown(registers) as level:
            inspect(level)


def children_of(layout, region, seen):
    """A thread may have been stopped while it changed this list, so a region is never followed twice."""
    head = region + layout["region.children"]
    child = word(head)
    while child not in (head, 0) and child not in seen:
        seen.add(child)
        yield child
        child = word(child)


def all_tasks():
    """Every runtime's tasks, each before those below it. A task's region is the first with its `task_info`."""
    layout = Layout()
    runtime = layout.get_word(address_of("_ZN4weft6detail12debug_layout8runtimesE"), "runtimes.first")
    seen = set()
    while runtime:
        runs = layout.get_word(runtime, "runtime.runs")
        pending = [(runs, layout.get_word(runs, "region.task"), 0)] if runs else []
        while pending:
            region, outer_info, depth = pending.pop()
            task = Task(layout, region, depth)
            if task.info != outer_info:
                yield task
                depth += 1
            pending += reversed([(child, task.info, depth) for child in children_of(layout, region, seen)])
        runtime = layout.get_word(runtime, "runtime.next")


def chosen_tasks(choice):
    """The numbered tasks that `choice` picks: all of them, one by its number, or some by a part of their names."""
    chosen = [
        (number, task)
        for number, task in enumerate(all_tasks(), 1)
        if (number == int(choice) if choice.isdecimal() else choice in task.name())
    ]
    if not chosen:
        raise gdb.GdbError(f"weft: no task matches {choice}." if choice else "weft: there are no tasks.")
    return chosen


@dataclasses.dataclass
class FrameId:
    sp: gdb.Value
    pc: gdb.Value


class ParkedStack(gdb.unwinder.Unwinder):
    """Makes a parked task seem to be the caller of the thread's innermost frame.

    Setting the registers instead would not work in a core file, and could harm a live process.
    """

    def __init__(self):
        super().__init__("weft")
        self.registers = None
        self.innermost = None

    def __call__(self, frame):
        if self.registers is None or (int(frame.read_register("rip")), int(frame.read_register("rsp"))) != self.innermost:
            return None
        values = {name: gdb.Value(struct.pack("Q", value), frame.read_register("rsp").type)
                  for name, value in self.registers.items()}
        # gdb stops at a caller whose frame lies below its callee's.
        unwound = frame.create_unwind_info(FrameId(values["rsp"], frame.read_register("rip")))
        for name, value in values.items():
            unwound.add_saved_register(name, value)
        return unwound

    @contextlib.contextmanager
    def shown(self, registers):
        """Selects the task's innermost frame, and gives its level."""
        selected = gdb.selected_frame().level()
        newest = gdb.newest_frame()
        self.innermost = (int(newest.read_register("rip")), int(newest.read_register("rsp")))
        self.registers = registers
        try:
            gdb.invalidate_cached_frames()
            frame = gdb.newest_frame()
            while frame.pc() != registers["rip"]:
                frame = frame.older()
            frame.select()
            yield frame.level()
        finally:
            self.registers = None
            gdb.invalidate_cached_frames()
            gdb.execute(f"select-frame {selected}")


parked_stack = ParkedStack()


class Weft(gdb.Command):
    """Inspect weft's tasks. TASK is a number from "weft tasks", or a part of a name."""

    def __init__(self):
        super().__init__("weft", gdb.COMMAND_STACK, prefix=True)


class Tasks(gdb.Command):
    """List the tree of tasks, and what each waits for.
Usage: weft tasks [TASK]"""

    def __init__(self):
        super().__init__("weft tasks", gdb.COMMAND_STACK)

    def invoke(self, argument, _from_tty):
        for number, task in chosen_tasks(argument):
            task.show(number)


class Backtrace(gdb.Command):
    """List the tasks, each parked one with its backtrace. Running ones are in "thread apply all bt".
Usage: weft bt [TASK]"""

    def __init__(self):
        super().__init__("weft bt", gdb.COMMAND_STACK)

    def invoke(self, argument, _from_tty):
        for number, task in chosen_tasks(argument):
            task.show(number, self.print_from)

    @staticmethod
    def print_from(level):
        frames = gdb.execute("backtrace", to_string=True)
        print(frames[re.search(f"^#{level} ", frames, re.MULTILINE).start() :])


class Apply(gdb.Command):
    """Run a command that inspects frames on the stack of each parked task that matches.
Usage: weft apply TASK COMMAND
For example: weft apply 3 frame apply level 6 info locals"""

    def __init__(self):
        super().__init__("weft apply", gdb.COMMAND_STACK)

    def invoke(self, argument, _from_tty):
        choice, _, command = argument.partition(" ")
        if not command:
            raise gdb.GdbError("Usage: weft apply TASK COMMAND")
        for number, task in chosen_tasks(choice):
            task.show(number, lambda _level: gdb.execute(command))


gdb.unwinder.register_unwinder(None, parked_stack, replace=True)
Weft()
Tasks()
Backtrace()
Apply()
