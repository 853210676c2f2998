"""`python -m fuzz SECONDS [TARGET...]`: each target under atheris, in a process of its own."""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
import traceback
from hashlib import sha256
from pathlib import Path
from random import Random

import atheris

with atheris.instrument_imports(include=["nodgate"]):
    import nodgate.api.server
    import nodgate.channels.telegram.platform  # noqa: F401
    from fuzz.targets import TARGETS
    from fuzz.texts import json_object

FINDINGS = Path(tempfile.gettempdir(), "nodgate-fuzz-findings")
ODD_TEXT = [
    *"\0\n\r\t \\'\"`<>&#;|(){}\x02\x7f\x85\xa0\u202e\u3000ßİ²٣⟦␊😀",
    "\\\n",
    "$(",
    "9" * 30,
    "a" * 300,
]
ODD_VALUES = [None, True, -1, 1e308, 2**70, "", "\ud800", [], {}, [[]], {"": ""}, *ODD_TEXT]


def _changed_text(text, chance):
    at = chance.randint(0, len(text))
    return text[:at] + chance.choice(ODD_TEXT) + text[at:]


def _changed_value(value, chance):
    if isinstance(value, dict | list) and value and chance.random() < 0.85:
        key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
        if isinstance(key, str) and chance.random() < 0.2:
            value[_changed_text(key, chance)] = value.pop(key)
        else:
            value[key] = _changed_value(value[key], chance)
        return value
    if isinstance(value, str) and chance.random() < 0.7:
        return _changed_text(value, chance)
    return json.loads(json.dumps(chance.choice(ODD_VALUES)))


def _mutate(data, most, seed):
    """Changed bytes seldom leave JSON or UTF-8 whole, so half of the changes know their shape."""
    chance, text = Random(seed), data.decode(errors="ignore")
    if chance.random() < 0.5:
        return atheris.Mutate(data, most)
    if json_object(text):
        return json.dumps(_changed_value(json.loads(text), chance)).encode()[:most]
    return _changed_text(text, chance).encode()[:most]


def _fuzz(name, seconds, folder):
    target, seeds = TARGETS[name]
    (corpus := folder / "corpus").mkdir()
    for number, seed in enumerate(seeds):
        (corpus / str(number)).write_bytes(seed.encode())
    run, made = asyncio.new_event_loop().run_until_complete, target(folder)
    check = run(made.__aenter__())  # libFuzzer ends the process itself.
    options = [
        f"-max_total_time={seconds}",
        "-timeout=60",
        "-max_len=4096",
        "-verbosity=0",
        "-print_final_stats=1",
    ]

    def one(data):
        try:
            run(check(data.decode(errors="ignore")))
        except Exception:  # An ordinary exit would wait for the service's threads.
            traceback.print_exc()
            (FINDINGS / f"{name}-{sha256(data).hexdigest()[:8]}").write_bytes(data)
            print(f"The input was {data!r}", flush=True)
            os._exit(1)

    arguments = [name, str(corpus), f"-artifact_prefix={FINDINGS}/{name}-", *options]
    atheris.Setup(arguments, one, custom_mutator=_mutate)
    atheris.Fuzz()


def _passes(name, seconds):
    print(f"Fuzzing {name} for {seconds} s.", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        scratch = {"PYTHONPATH": os.pathsep.join(sys.path), "HOME": folder, "FUZZ_IN": folder}
        return subprocess.run([sys.executable, "-m", "fuzz", seconds, name], env=scratch).returncode == 0


seconds, *names = sys.argv[1:]
if "FUZZ_IN" in os.environ:
    _fuzz(*names, seconds, Path(os.environ["FUZZ_IN"]))
FINDINGS.mkdir(exist_ok=True)
if failed := [name for name in names or TARGETS if not _passes(name, seconds)]:
    sys.exit(f"Findings in {', '.join(failed)}. Their inputs are in {FINDINGS}.")
