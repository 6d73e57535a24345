"""Certificates for servers and clients on loopback."""

from pathlib import Path

from .process import run_checked
from .service import LOOPBACK


def self_signed(folder: Path, name: str) -> tuple[Path, Path]:
    """A certificate, and a file that holds both it and its key."""
    certificate, key = folder / f"{name}.crt", folder / f"{name}.key"
    run_checked([
        "openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
        "-nodes", "-subj", f"/CN={name}", "-addext", f"subjectAltName=IP:{LOOPBACK}",
        "-keyout", key, "-out", certificate,
    ])  # fmt: skip
    key.write_text(key.read_text() + certificate.read_text())
    return certificate, key
