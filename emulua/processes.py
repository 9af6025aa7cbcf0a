"""What can be learned of another process."""

import psutil


def process_lives(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:
        return True


def command_of(pid: int) -> list[str] | None:
    try:
        return psutil.Process(pid).cmdline() if pid else None
    except psutil.Error:
        return None
