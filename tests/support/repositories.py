"""Real git repositories in scratch folders."""

import subprocess


def git(folder, *words):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "init.defaultBranch=main"]
    done = subprocess.run(["git", *identity, *words], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def write(folder, files):
    """None deletes a file."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if text is None:
            (folder / name).unlink()
        else:
            (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())


def commit(folder, files=None):
    """Everything that is not ignored, and these files even so. Gives the commit's ID."""
    write(folder, files or {})
    git(folder, "init")
    git(folder, "add", "--all")
    git(folder, "add", "--force", "--", *(name for name, text in (files or {}).items() if text is not None))
    git(folder, "commit", "--allow-empty", "-m", "Change")
    return git(folder, "rev-parse", "HEAD")
