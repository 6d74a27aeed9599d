"""The launcher of a local sandbox: a script that confines a shell with Linux namespaces, and then watches over it.

Its standard input is a socket to the harness, which first carries the plan and then becomes the shell's input. It runs
for every sandbox, so it imports only what loads in a millisecond or two.
"""

import _socket
import ctypes
import fcntl
import marshal
import os
import resource
import select
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

NEWNS, NEWUTS, NEWIPC, NEWUSER, NEWPID, NEWNET = 0x20000, 0x4000000, 0x8000000, 0x10000000, 0x20000000, 0x40000000
RDONLY, NOSUID, NODEV, NOEXEC, BIND, REC, PRIVATE = 1, 2, 4, 8, 0x1000, 0x4000, 0x40000
SET_PDEATHSIG, CAPBSET_DROP, SET_NO_NEW_PRIVS = 1, 24, 38
MOUNT_SETATTR, AT_FDCWD, AT_RECURSIVE, DETACH = 442, -100, 0x8000, 2
KEYCTL = {"x86_64": 250, "aarch64": 219, "riscv64": 219}
SIGKILL, SIGPIPE, SIGXFSZ = 9, 13, 25


def call(name: str, *arguments: object) -> None:
    function = getattr(ctypes.CDLL(None, use_errno=True), name)
    if function(*(os.fsencode(value) if isinstance(value, str) else value for value in arguments)) == -1:
        subject = " ".join(value for value in (name, *arguments[:2]) if isinstance(value, str))
        raise OSError(f"the kernel refused `{subject}`: {os.strerror(ctypes.get_errno())}")


def prctl(option: int, value: int) -> None:
    call("prctl", option, *map(ctypes.c_ulong, (value, 0, 0, 0)))


def mount(source: str, target: str, kind: str | None, flags: int, options: str | None = None) -> None:
    call("mount", source, target, kind, ctypes.c_ulong(flags), options)


def make_read_only(path: str, flags: int = AT_RECURSIVE) -> None:
    attributes = (ctypes.c_uint64 * 4)(RDONLY | NOSUID)
    call("syscall", *map(ctypes.c_long, (MOUNT_SETATTR, AT_FDCWD)), path, flags, attributes, ctypes.c_size_t(32))


def write(path: str, text: str) -> None:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "wb") as file:
        file.write(text.encode())


def bind(source: str, target: str) -> None:
    if os.path.isdir(source):
        os.makedirs(target, exist_ok=True)
    else:
        write(target, "")
    mount(source, target, None, BIND | REC)


def lay_state(state: str) -> bool:
    """Put a disposable copy of a prepared state at `state`. Says whether it is an overlay."""
    for name in ("state", "upper", "work", "lower"):
        os.mkdir(name)
    mount(state, "lower", None, BIND)
    try:
        # Without extended attributes an overlay mounts, but cannot replace a folder.
        os.setxattr("work", "user.probe", b"")
        mount("overlay", "state", "overlay", NOSUID | NODEV, "lowerdir=lower,upperdir=upper,workdir=work,userxattr")
    except OSError:
        if os.waitpid(os.posix_spawnp("cp", ["cp", "-a", "lower/.", "state"], {}), 0)[1]:
            raise OSError("the prepared state could not be copied") from None
        return False
    return True


def build_root(plan: "dict[str, Any]") -> bool:
    """Assemble the sandbox's files at `root` in the working folder, where nothing else of the host's is."""
    mount("none", "/", None, REC | PRIVATE)
    mount("tmpfs", plan["stage"], "tmpfs", NOSUID | NODEV, f"size={plan['memory']},nr_inodes=1m,mode=755")
    os.chdir(plan["stage"])
    # Each is a mount of its own, so that the root can be read-only while the others are not.
    for folder in ("root", "root/tmp", "root/var/tmp", "root/dev/shm"):
        os.makedirs(folder)
        os.chmod(folder, 0o755 if folder == "root" else 0o1777)
        mount(folder, folder, None, BIND)
    layered = not plan["writable"] and lay_state(plan["state"])
    for name, target in plan["folders"].items():
        bind(f"{plan['state'] if plan['writable'] else 'state'}/{name}", f"root{target}")
    for path in plan["shown"]:
        bind(path, f"root{path}")
        make_read_only(f"root{path}")
    for path, target in plan["links"].items():
        os.symlink(target, f"root{path}")
    for path in plan["masked"]:
        mount("tmpfs", f"root{path}", "tmpfs", RDONLY)
    for path, text in plan["files"].items():
        write(f"root{path}", text)
    for name in ("null", "zero", "full", "random", "urandom", "tty"):
        bind(f"/dev/{name}", f"root/dev/{name}")
    os.mkdir("root/dev/pts")
    mount("devpts", "root/dev/pts", "devpts", NOSUID | NOEXEC, "newinstance,ptmxmode=0666")
    os.mkdir("root/proc")
    return layered


def listen(port: int) -> _socket.socket:
    server = _socket.socket()
    try:
        server.bind(("127.0.0.1", port))
    except OSError:
        server.bind(("127.0.0.1", 0))
    server.listen(256)
    return server


def bring_up_loopback() -> None:
    set_flags, up = 0x8914, 1
    probe = _socket.socket()
    fcntl.ioctl(probe.fileno(), set_flags, b"lo".ljust(16, b"\0") + up.to_bytes(2, sys.byteorder) + bytes(22))


def enter_root() -> None:
    """Needs to run in the new PID namespace, whose processes alone /proc then shows."""
    mount("proc", "root/proc", "proc", NOSUID | NODEV | NOEXEC)
    # A user namespace of its own would give a process capabilities again.
    write("root/proc/sys/user/max_user_namespaces", "0")
    make_read_only("root/proc")
    make_read_only("root", 0)
    os.chdir("root")
    call("pivot_root", ".", ".")
    call("umount2", ".", DETACH)
    os.chdir("/")


def drop_privileges(plan: "dict[str, Any]") -> None:
    with open("/proc/sys/kernel/cap_last_cap", "rb") as last:
        for capability in range(int(last.read()) + 1):
            prctl(CAPBSET_DROP, capability)
    if plan["root"]:
        os.setgroups([])
    os.setresgid(*[plan["user"]] * 3)
    os.setresuid(*[plan["user"]] * 3)
    prctl(SET_NO_NEW_PRIVS, 1)
    prctl(SET_PDEATHSIG, SIGKILL)
    if number := KEYCTL.get(os.uname().machine):
        # Leave the operator's session keyring. This fails only where keyrings are out of reach anyway.
        ctypes.CDLL(None).syscall(number, 1, None)
    # Unlike address space, which Node and Java reserve by the terabyte, data counts only what may be written.
    wanted = {resource.RLIMIT_DATA: plan["memory"], resource.RLIMIT_NPROC: plan["processes"], resource.RLIMIT_CORE: 0}
    for kind, limit in wanted.items():
        ceiling = resource.getrlimit(kind)[1]
        resource.setrlimit(kind, (limit if ceiling == resource.RLIM_INFINITY else min(limit, ceiling),) * 2)


def become_shell(plan: "dict[str, Any]", harness: _socket.socket) -> None:
    os.setsid()
    layered = build_root(plan)
    call("sethostname", plan["hostname"], ctypes.c_size_t(len(plan["hostname"])))
    if not plan["open_network"]:
        bring_up_loopback()
    servers = [listen(port) for port in plan["ports"]]
    enter_root()
    drop_privileges(plan)
    descriptors = b"".join(server.fileno().to_bytes(4, sys.byteorder) for server in servers)
    harness.sendmsg([b"L" if layered else b"C"], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, descriptors)])
    # Python ignores these, and the shell would pass that on.
    for number in (SIGPIPE, SIGXFSZ):
        call("signal", number, None)
    os.execve("/bin/sh", ["/bin/sh", "-s"], plan["env"])


def supervise(shell: int) -> None:
    """When the harness hangs up or dies, end the namespace's first process, and with it all the others."""
    os.close(1)
    os.close(2)
    events = select.poll()
    events.register(0, select.POLLRDHUP)
    events.register(os.pidfd_open(shell), select.POLLIN)
    events.poll()
    os.kill(shell, SIGKILL)
    os.waitpid(shell, 0)


def main() -> None:
    harness = _socket.socket(fileno=0)
    plan = marshal.loads(harness.recv(int(sys.argv[1]), _socket.MSG_WAITALL))
    os.umask(0o022)
    call("unshare", NEWUSER | NEWNS | NEWPID | NEWIPC | NEWUTS | (0 if plan["open_network"] else NEWNET))
    # Only a process outside the namespace may map its users.
    harness.send(b"U")
    if not harness.recv(1):
        return
    if shell := os.fork():
        supervise(shell)
    else:
        become_shell(plan, harness)


if __name__ == "__main__":
    try:
        main()
    except OSError as error:
        sys.exit(str(error))
    os._exit(0)
