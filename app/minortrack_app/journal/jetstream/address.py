"""The URL of a journal. It may hold a password, so no message repeats any of it unchecked."""

import re
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import unquote

from minortrack_app.settings import StartupError

_HOST = r"(?:[\w.-]+|\[[0-9a-f:]+\])(?::\d{1,5})?"
_URL = re.compile(
    r"(?P<scheme>nats|tls)://(?:(?P<login>.*)@)?"
    rf"(?P<hosts>{_HOST}(?:,{_HOST})*)(?:/(?P<name>[\w-]{{0,64}}))?",
    re.ASCII,
)
_NEXT_URL = re.compile(r",\s*(?=(?:nats|tls)://)")


@dataclass(frozen=True)
class Address:
    """
    >>> Address.parse("nats://pump:s%40fe@a,b:4333/plant")
    Address(servers=['nats://a', 'nats://b:4333'], name='plant')
    """

    servers: list[str]
    name: str
    login: dict[str, str] = field(repr=False)
    """`user` and `password`, `token`, or nothing."""

    @classmethod
    def parse(cls, text: str) -> Self:
        """Also takes whole URLs with commas between them, as NATS's own tools do."""
        servers, name, login = [], "", ""
        for url in _NEXT_URL.split(text.strip()):
            if not (parts := _URL.fullmatch(url)):
                raise StartupError("journal must be like nats://USER:PASSWORD@HOST1,HOST2:PORT")
            servers += [f"{parts['scheme']}://{host}" for host in parts["hosts"].split(",")]
            name, login = parts["name"] or name, parts["login"] or login
        user, has_password, password = map(unquote, login.partition(":"))
        given = {"user": user, "password": password} if has_password else {"token": user}
        return cls(servers, name or "minortrack", given if login else {})

    def __str__(self) -> str:
        return ", ".join(self.servers)
