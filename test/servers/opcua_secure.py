"""An OPC UA server that demands security. opcua_secure.go starts it."""

import asyncio
import sys
from pathlib import Path

from asyncua import Server, ua
from asyncua.common.utils import ServiceError
from asyncua.crypto.permission_rules import User, UserRole
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding


class Users:
    def get_user(
        self, iserver: object, username: str | None = None, password: str | None = None, certificate: object = None
    ) -> User | None:
        return User(role=UserRole.User) if (username, password) == ("operator", "secret") else None


async def serve(url: str, folder: str, namespace: str) -> None:
    async def validate(certificate: x509.Certificate, _: ua.ApplicationDescription) -> None:
        trusted = Path(folder, "client.der")
        if not trusted.exists() or trusted.read_bytes() != certificate.public_bytes(Encoding.DER):
            raise ServiceError(ua.StatusCodes.BadCertificateUntrusted)

    server = Server(user_manager=Users())
    await server.init()
    await server.set_application_uri("urn:press:plc")
    server.set_endpoint(url)
    server.set_security_policy(
        [ua.SecurityPolicyType.Basic256Sha256_SignAndEncrypt, ua.SecurityPolicyType.Basic256Sha256_Sign]
    )
    server.set_identity_tokens([ua.UserNameIdentityToken])
    await server.load_certificate(Path(folder, "cert.pem"))
    await server.load_private_key(Path(folder, "key.pem"))
    server.set_certificate_validator(validate)
    index = await server.register_namespace(namespace)
    press = await server.nodes.objects.add_object(index, "Press")
    for name, value, kind in ("Pressure", 180.0, ua.VariantType.Double), ("Count", 0, ua.VariantType.Int16):
        variable = await press.add_variable(ua.NodeId(name, index), ua.QualifiedName(name, index), value, kind)
        await variable.set_writable()
    async with server:
        await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(serve(*sys.argv[1:]))
