"""A connection to a checked address still verifies the name that was asked for."""

import ssl
import threading
from datetime import UTC, datetime, timedelta
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


def self_signed(name, path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    builder = x509.CertificateBuilder(subject, subject, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    certificate = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName(name)]), False).sign(
        key, hashes.SHA256()
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(certificate.public_bytes(pem) + private)
    return path


@pytest.fixture
def site(tmp_path):
    (tmp_path / "page").write_text("safe")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(self_signed("right.test", tmp_path / "site.pem"))
    handler = type("KeptAlive", (SimpleHTTPRequestHandler,), {"protocol_version": "HTTP/1.1"})
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(handler, directory=tmp_path)) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"https://{{}}.test:{server.server_port}/page"
        server.shutdown()


def test_the_certificate_must_be_trusted_and_name_the_host(site, lab, tmp_path, monkeypatch):
    lab.names = {"right.test": "127.0.0.1", "wrong.test": "127.0.0.1"}
    lab.write({"network": {"allow": ["*.test", "127.0.0.1"]}})
    assert "SSL_CERT_FILE" in lab.start().refused("unavailable", "get", urls=[site.format("right")])["hint"]
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "missing.pem"))
    lab.start().refused("unavailable", "get", urls=[site.format("right")])
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "site.pem"))
    agent = lab.start()
    assert agent.call("get", urls=[site.format("right")])["body"] == "safe"
    assert "not trusted" in agent.refused("unavailable", "get", urls=[site.format("wrong")])["message"]
