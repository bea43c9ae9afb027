"""ZeroMQ's CURVE keys: a folder for the half that serves, and one for each client that it lets in."""

import os
import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import zmq
from zmq import auth
from zmq.utils import z85

from bridge.support.errors import InputError

SERVER = "server"


@dataclass(frozen=True)
class ClientKeys:
    public: bytes
    secret: bytes
    server: bytes

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls(*_pair(folder / "client.key_secret"), _key(folder / "server.key", 0))


@dataclass(frozen=True)
class ServerKeys:
    public: bytes
    secret: bytes
    clients: frozenset[bytes]

    @classmethod
    def read(cls, folder: Path) -> Self:
        own, clients = _pair(folder / "server.key_secret"), [_key(file, 0) for file in folder.glob("clients/*.key")]
        if not clients:
            raise InputError(f"{folder / 'clients'} lists no client, so nobody could get in. Run `hyperprism keys`.")
        return cls(*own, frozenset(clients))

    def start_authenticator(self, context: "zmq.Context[Any]") -> Callable[[], None]:
        """Start checking clients' keys, and return a function that stops it."""
        from zmq.auth.thread import ThreadAuthenticator

        authenticator = ThreadAuthenticator(context)
        authenticator.configure_curve_callback("*", self)
        authenticator.start()
        return authenticator.stop

    def callback(self, domain: str, key: bytes) -> bool:
        """Whether a client with this key may connect. pyzmq requires this method's name."""
        return key in self.clients


def make(folder: Path, clients: list[str]) -> list[Path]:
    """Make keys for the server and these clients, and return their folders. Existing keys are kept."""
    for name in clients:
        if name == SERVER or not re.fullmatch(r"\w[\w.-]{0,59}", name):
            raise InputError(f"A client's name is up to 60 letters, digits and hyphens, other than {SERVER}: {name!r}.")
    mask = os.umask(0o077)
    try:
        (listed := folder / SERVER / "clients").mkdir(parents=True, exist_ok=True)
        for name, stem in {SERVER: SERVER, **dict.fromkeys(clients, "client")}.items():
            (own := folder / name).mkdir(exist_ok=True)
            if not (own / f"{stem}.key_secret").exists():
                auth.create_certificates(own, stem)
            if name != SERVER:
                shutil.copyfile(own / "client.key", listed / f"{name}.key")
                shutil.copyfile(folder / SERVER / "server.key", own / "server.key")
    except OSError as error:
        raise InputError(f"Keys cannot be written to {error.filename}: {error.strerror}.") from error
    finally:
        os.umask(mask)
    return [folder / name for name in (SERVER, *clients)]


def _pair(file: Path) -> tuple[bytes, bytes]:
    return _key(file, 0), _key(file, 1)


def _key(file: Path, which: int) -> bytes:
    """The public key of a certificate (0), or its secret one (1)."""
    try:
        key = auth.load_certificate(file)[which] or b""
        if len(key) == 40 and z85.decode(key):
            return key
    except OSError as error:
        raise InputError(
            f"{file} cannot be read. --keys takes one of the folders that `hyperprism keys` makes: {SERVER} for "
            "`serve`, and a client's for `learn`."
        ) from error
    except Exception:  # z85 has several ways to say that a key is damaged
        pass
    raise InputError(f"{file} holds no valid CURVE key.")
