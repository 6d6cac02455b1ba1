"""Changes what a running bubblewrap sandbox hides. It enters the sandbox's mount namespace, which its user owns.

Standard input is JSON: `pid`, a process inside; `mask`, a path there that is already hidden; `show` and `hide`.
"""

import ctypes
import errno
import fcntl
import json
import os
import stat
import sys

NS_GET_USERNS = 0xB701
CLONE_NEWNS, CLONE_NEWUSER = 0x20000, 0x10000000
READ_ONLY_AND_INERT, MS_BIND = 0b1111, 0x1000
DETACH_NO_FOLLOW = 0b1010

libc = ctypes.CDLL(None, use_errno=True)


def check(result: int, *harmless: int) -> None:
    if result < 0 and ctypes.get_errno() not in harmless:
        sys.exit(os.strerror(ctypes.get_errno()))


def hide(path: str, mask: str) -> None:
    if os.path.realpath(path) != path:
        sys.exit("a link has taken its place")
    if stat.S_ISDIR(os.lstat(path).st_mode):
        check(libc.mount(b"tmpfs", os.fsencode(path), b"tmpfs", ctypes.c_ulong(READ_ONLY_AND_INERT), None))
    else:
        check(libc.mount(os.fsencode(mask), os.fsencode(path), None, ctypes.c_ulong(MS_BIND), None))


def main() -> None:
    order = json.load(sys.stdin)
    mounts = os.open(f"/proc/{order['pid']}/ns/mnt", os.O_RDONLY)
    check(libc.setns(fcntl.ioctl(mounts, NS_GET_USERNS), CLONE_NEWUSER))
    check(libc.setns(mounts, CLONE_NEWNS))
    for path in order["show"]:  # a mask goes by itself when the file beneath it is removed or replaced
        check(libc.umount2(os.fsencode(path), DETACH_NO_FOLLOW), errno.EINVAL, errno.ENOENT)
    for path in order["hide"]:
        hide(path, order["mask"])


if __name__ == "__main__":
    main()
