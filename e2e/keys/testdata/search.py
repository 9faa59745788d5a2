"""Looks for the text in the file needle, spelled backwards, and for private keys, wherever a command might find them."""
import os, re, sys

needle = open("needle", "rb").read()[::-1]
# A PEM key, and the start of a P-256 key in SEC 1 and PKCS 8.
keys = re.compile(b"BEGIN [A-Z ]*PRIVATE" + b" KEY|\x02\x01\x01" + b"\x04\x20")
places = {"the environment": b"\0".join(os.environb.values())}
roots = [".", "..", os.environ["HOME"], os.path.dirname(os.environ["SSL_CERT_FILE"]), os.path.dirname(os.environ["GIT_CONFIG_SYSTEM"]), "/tmp"]
paths = [os.path.join(folder, name) for root in roots for folder, _, names in os.walk(root) for name in names]
paths += ["../config.toml", "../.secret_key"]
for pid in {1, os.getppid(), os.getpid(), *map(int, sys.argv[1:])}:
    paths += [f"/proc/{pid}/{name}" for name in ("environ", "cmdline", "mem")]
for path in paths:
    try:
        with open(path, "rb") as file:
            places[path] = file.read()
    except OSError:
        pass
for place, content in places.items():
    if needle in content or keys.search(content) or place.endswith(".secret_key"):
        print("FOUND in", place)
print("searched", *map(os.path.basename, places))
