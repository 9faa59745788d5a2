"""An SMTP server that writes each message to a folder: smtp.py FOLDER PASSWORD PLAIN_PORT STARTTLS_PORT TLS_PORT

It refuses the recipient nobody@, drops the connection after a message for drop@, and never answers one for hang@.
"""
import asyncio
import base64
import itertools
import os
import ssl
import sys

from aiosmtpd.smtp import SMTP, AuthResult

folder, password, *ports = sys.argv[1:]
numbers = itertools.count(100000)


class Handler:
    async def auth_XOAUTH2(self, server, args):
        return AuthResult(success=f"auth=Bearer {password}\1".encode() in base64.b64decode(args[1]), handled=False)

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("nobody@"):
            return "550 no such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        with open(f"{folder}/partial", "wb") as file:
            file.write(f"Envelope-To: {' '.join(envelope.rcpt_tos)}\r\n".encode() + envelope.original_content)
        os.rename(file.name, f"{folder}/{envelope.mail_from}.{next(numbers)}")
        if envelope.rcpt_tos[0].startswith("drop@"):
            server.transport.abort()
        if envelope.rcpt_tos[0].startswith("hang@"):
            await asyncio.Event().wait()
        return "250 OK"


def check(server, session, envelope, mechanism, given):
    return AuthResult(success=given.password == password.encode(), handled=False)


async def main():
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(f"{folder}/../cert.pem", f"{folder}/../key.pem")
    for port, starttls, implicit in zip(ports, (None, tls, None), (None, None, tls)):
        def session(starttls=starttls):
            return SMTP(Handler(), hostname="localhost", authenticator=check, auth_required=True, auth_require_tls=bool(starttls),
                        tls_context=starttls, data_size_limit=40_000_000)
        await asyncio.get_running_loop().create_server(session, "127.0.0.1", int(port), ssl=implicit)
    await asyncio.Event().wait()


asyncio.run(main())
