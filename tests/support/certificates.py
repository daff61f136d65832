"""Certificates for the TLS listeners of brokers on loopback."""

import subprocess


def make_certificate(folder, name):
    """A self-signed certificate for 127.0.0.1. Returns its file and its key's."""
    files = folder / f"{name}.crt", folder / f"{name}.key"
    command = "openssl req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1"
    names = ["-subj", f"/CN={name}", "-addext", "subjectAltName=IP:127.0.0.1"]
    outputs = ["-out", files[0], "-keyout", files[1]]
    subprocess.run([*command.split(), *names, *outputs], check=True, capture_output=True)
    return files
