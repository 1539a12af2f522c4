"""`python -m benchmarks [NAME...]`. With no names it runs every speed benchmark."""

import subprocess
import sys

SPEED = (
    "in_memory",
    "commands",
    "mongodb",
    "large_windows",
    "fleet",
    "watching",
    "serving",
    "latency",
    "dashboard",
    "chains",
)
OTHERS = ("accuracy", "detection", "shared_incidents", "soak")


def main() -> None:
    names = sys.argv[1:] or SPEED
    if unknown := set(names) - {*SPEED, *OTHERS}:
        sys.exit(f"No benchmark is called {', '.join(unknown)}: choose from {', '.join(SPEED + OTHERS)}.")
    failed = []
    for name in names:
        print(f"## {name}\n", flush=True)
        if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=False).returncode:
            failed.append(name)
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
