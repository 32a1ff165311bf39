"""The part of Cloud Storage that state needs: one bucket, generations and their preconditions, and a login.

The bucket keeps noncurrent generations while the file `versioning` exists in the scratch folder.
"""

import base64
import email
import itertools
import json
import subprocess
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from .common import LOOPBACK, Environment, Reply, Request, Site, json_reply, run

BUCKET = "states"
OBJECTS = f"/storage/v1/b/{BUCKET}/o"
TOKEN = "lab-token"
PAGE_SIZE = 2


def error(status: int) -> Reply:
    return json_reply(status, {"error": {"code": status, "message": "refused"}})


@dataclass
class Generation:
    name: str
    number: int
    content: bytes
    metadata: dict[str, str]
    created: datetime

    def describe(self) -> dict[str, object]:
        identity = {"bucket": BUCKET, "name": self.name, "generation": str(self.number)}
        created = self.created.isoformat(timespec="milliseconds")
        return {**identity, "size": str(len(self.content)), "timeCreated": created, "metadata": self.metadata}


class Storage:
    def __init__(self, key: Path) -> None:
        self.key = key
        self.objects: dict[str, Generation] = {}
        self.noncurrent: list[Generation] = []
        self.generations = itertools.count(1_700_000_000_000_001)

    def is_signed(self, token: str) -> bool:
        message, _, signature = token.rpartition(".")
        try:
            expected = run("openssl", "dgst", "-sha256", "-sign", self.key, stdin=message.encode())
        except subprocess.CalledProcessError:
            return False
        return base64.urlsafe_b64encode(expected).decode().rstrip("=") == signature

    def issue_token(self, form: dict[str, str]) -> Reply:
        if self.is_signed(form.get("assertion", "")) or "sesame" in (
            form.get("refresh_token"),
            form.get("subject_token"),
        ):
            return json_reply(200, {"access_token": TOKEN, "token_type": "Bearer", "expires_in": 3600})
        return json_reply(400, {"error": "invalid_grant"})

    def answer(self, request: Request) -> Reply:
        if request.path == "/token":
            return self.issue_token(request.form())
        bearer = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if bearer != TOKEN and not self.is_signed(bearer):
            return error(401)
        if request.path == f"/upload{OBJECTS}":
            return self.upload(request)
        if request.path == OBJECTS:
            return self.page(request.query)
        is_xml = request.path.startswith(f"/{BUCKET}/")
        name = request.path.removeprefix(f"/{BUCKET}/" if is_xml else f"{OBJECTS}/")
        wanted = request.query.get("generation")
        candidates = self.listed(name, with_noncurrent=wanted is not None)
        found = next((it for it in candidates if it.name == name and wanted in (None, str(it.number))), None)
        if not found:
            return error(404)
        if not self.meets_precondition(name, request):
            return error(412)
        if request.method == "DELETE":
            self.retire(name)
            return Reply(204)
        if is_xml or request.query.get("alt") == "media":
            return Reply(200, found.content, {"x-goog-generation": str(found.number)})
        return json_reply(200, found.describe())

    def meets_precondition(self, name: str, request: Request) -> bool:
        live = self.objects.get(name)
        return request.query.get("ifGenerationMatch") in (None, str(live.number if live else 0))

    def retire(self, name: str) -> None:
        if (live := self.objects.pop(name, None)) and self.key.with_name("versioning").exists():
            self.noncurrent.append(live)

    def upload(self, request: Request) -> Reply:
        name, content, metadata = request.query["name"], request.body, {}
        if request.query["uploadType"] == "multipart":
            message = email.message_from_bytes(
                f"Content-Type: {request.headers['Content-Type']}\n\n".encode() + content
            )
            description, body = (part.get_payload(decode=True) for part in list(message.walk())[1:])
            assert isinstance(description, bytes) and isinstance(body, bytes)
            content, metadata = body, json.loads(description).get("metadata", {})
        if not self.meets_precondition(name, request):
            return error(412)
        self.retire(name)
        self.objects[name] = Generation(name, next(self.generations), content, metadata, datetime.now(UTC))
        return json_reply(200, self.objects[name].describe())

    def listed(self, prefix: str, with_noncurrent: bool) -> list[Generation]:
        kept = [*self.objects.values(), *(self.noncurrent if with_noncurrent else [])]
        return sorted((it for it in kept if it.name.startswith(prefix)), key=lambda it: (it.name, it.number))

    def page(self, query: dict[str, str]) -> Reply:
        first = int(query.get("pageToken", 0))
        items = self.listed(query.get("prefix", ""), with_noncurrent=query.get("versions") == "true")[first:]
        rest = {"nextPageToken": str(first + PAGE_SIZE)} if len(items) > PAGE_SIZE else {}
        return json_reply(200, {"items": [it.describe() for it in items[:PAGE_SIZE]], **rest})


def start(site: Site) -> Environment:
    key, account = site.scratch / "google.key", site.scratch / "google.json"
    run("openssl", "genpkey", "-algorithm", "RSA", "-out", key)
    host = f"{LOOPBACK}:{site.expose(site.serve(Storage(key).answer))}"
    credentials = {"type": "service_account", "client_email": "lab@example.test", "private_key": key.read_text()}
    account.write_text(json.dumps({**credentials, "token_uri": f"http://{host}/token"}))
    return site.proxy({}) | {
        "GOOGLE_APPLICATION_CREDENTIALS": str(account),
        "GOOGLE_STORAGE_CUSTOM_ENDPOINT": f"http://{host}/storage/v1/",
        "GOOGLE_TOKEN_URL": f"http://{host}/token",
        "GCE_METADATA_HOST": host,
    }
