"""A small HCP Terraform, written from the service's API docs, for the organization `acme`.

It keeps the rules that a client can get wrong: lists come in pages, a write needs the lock, a greater serial and the
same lineage, and a new version is not the current one before the unlock. States are downloaded from a second server,
which makes the file $SCRATCH/leaked if terrane sends it a token.

It lists its calls in $SCRATCH/requests. These files there steer it:

  cut                    drops every call
  lose-reply, lose-lock  drop the answer to one write, or to one lock
  lose-replies           drops the answer to every write
  throttle               refuses every other call of a path with 429
  busy                   refuses one unlock with 503
  small                  refuses a state inside a request with 413
  archive-fails          has the second server refuse with 403
  elsewhere              says that the API is on the second server
  oauth                  offers a login through the browser
  remote-by-default      gives new workspaces remote execution
"""

import base64
import hashlib
import json
import os
import re
import ssl
import time
import urllib.parse
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .common import LOOPBACK, Environment, Reply, Request, Site, certify

Json = dict[str, Any]
# Two people with all rights, and one who may only read outputs.
USERS = {"Bearer token-of-ann": "ann", "Bearer token-of-bob": "bob", "Bearer token-of-reader": "reader"}


@dataclass
class Version:
    id: str
    serial: int
    lineage: str
    md5: str
    outputs: Json
    content: bytes | None
    created: str = field(default_factory=lambda: time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()))


@dataclass
class Workspace:
    name: str
    mode: str
    project: str
    tags: dict[str, str]
    holder: str | None = None
    reason: str = ""
    versions: list[Version] = field(default_factory=list)
    current: Version | None = None

    def finalized(self) -> list[Version]:
        return [version for version in self.versions if version.content is not None]


def document(status: int, content: Json) -> Reply:
    headers = {"Content-Type": "application/vnd.api+json", "TFP-API-Version": "2.6"}
    return Reply(status, json.dumps(content).encode(), headers)


def refusal(status: int, detail: str = "not found") -> Reply:
    return document(status, {"errors": [{"status": str(status), "title": "refused", "detail": detail}]})


def page(request: Request, items: list[Json]) -> Reply:
    size, number = min(int(request.query.get("page[size]", 20)), 100), int(request.query.get("page[number]", 1))
    total = max(1, -(-len(items) // size))
    pages = {"current-page": number, "next-page": number + 1 if number < total else None, "total-pages": total}
    return document(200, {"data": items[(number - 1) * size : number * size], "meta": {"pagination": pages}})


def tags_of(items: list[Json]) -> dict[str, str]:
    pairs = (item["attributes"] for item in items)
    return {pair.get("key") or pair["name"]: pair.get("value") or "" for pair in pairs}


class Service:
    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch
        self.workspaces: dict[str, Workspace] = {}
        self.projects = ["Default"]
        self.versions: dict[str, Version] = {}
        self.address = ""
        self.archive = ""
        self.challenge = ""
        self.throttled: set[str] = set()

    def is_set(self, switch: str, once: bool = False) -> bool:
        found = (self.scratch / switch).exists()
        if found and once:
            (self.scratch / switch).unlink()
        return found

    def answer(self, request: Request) -> Reply:
        if self.is_set("cut"):
            raise ConnectionError
        self.throttled ^= {request.path}
        is_throttled = self.is_set("throttle") and request.path in self.throttled
        reply = refusal(429, "rate limit") if is_throttled else self.route(request)
        with (self.scratch / "requests").open("a") as log:
            print(request.method, request.path, urllib.parse.urlencode(request.query), reply.status, file=log)
        switch = {"state-versions": "lose-reply", "lock": "lose-lock"}.get(request.path.rsplit("/", 1)[1])
        if switch and request.method == "POST" and reply.status < 300 and self.is_set(switch, once=True):
            raise ConnectionError
        if switch == "lose-reply" and request.method == "POST" and self.is_set("lose-replies"):
            raise ConnectionError
        return reply

    def route(self, request: Request) -> Reply:
        if not request.path.startswith("/api/"):
            return self.public(request)
        user = USERS.get(request.headers["Authorization"])
        if not user:
            return refusal(401, "unauthorized")
        body = json.loads(request.body or b"null") or {}
        match request.method, request.path.removeprefix("/api/").removeprefix("v2/").split("/"):
            case "GET", ["ping"]:
                return document(200, {})
            case "GET", ["account", "details"]:
                return document(200, {"data": {"type": "users", "id": user, "attributes": {"username": user}}})
            case "GET", ["state-versions"] if found := self.workspaces.get(request.query["filter[workspace][name]"]):
                return page(request, [self.show_version(it) for it in reversed(found.finalized())])
            case "GET", ["state-versions", version] if user != "reader":
                return document(200, {"data": self.show_version(self.versions[version])})
            case "GET", ["state-versions", version, "hosted_state"] if user != "reader":
                return Reply(302, headers={"Location": f"{self.archive}/secret-{version}"})
            case "GET", ["state-version-outputs", output]:
                _, number, name = output.split(".")
                return document(200, {"data": self.show_output(self.versions[number], name, reveal=True)})
            case _, ["organizations", "acme", "workspaces", name, *rest] if name in self.workspaces:
                return self.in_workspace(request, self.workspaces[name], rest, user, body)
            case _, ["workspaces", key, *rest] if key.removeprefix("ws-") in self.workspaces:
                return self.in_workspace(request, self.workspaces[key.removeprefix("ws-")], rest, user, body)
            case _, ["organizations", "acme", rest]:
                return self.in_organization(request, rest, user, body)
        return refusal(404)

    def public(self, request: Request) -> Reply:
        match request.path:
            case "/.well-known/terraform.json":
                services: Json = dict.fromkeys(("state.v2", "tfe.v2", "tfe.v2.1", "tfe.v2.2"), "/api/v2/")
                login = {"client": "cli", "authz": "/authorize", "token": "/token"}
                services["login.v1"] = login if self.is_set("oauth") else login | {"grant_types": ["password"]}
                if self.is_set("elsewhere"):
                    services["tfe.v2"] = self.archive
                return Reply(200, json.dumps(services).encode(), {"Content-Type": "application/json"})
            case "/authorize" if request.query["code_challenge_method"] == "S256":
                self.challenge = request.query["code_challenge"]
                back = urllib.parse.urlencode({"code": "granted", "state": request.query["state"]})
                return Reply(302, headers={"Location": f"{request.query['redirect_uri']}?{back}"})
            case "/token":
                proof = base64.urlsafe_b64encode(hashlib.sha256(request.form()["code_verifier"].encode()).digest())
                if request.form()["code"] == "granted" and proof.rstrip(b"=").decode() == self.challenge:
                    granted = b'{"access_token": "token-of-bob", "token_type": "bearer"}'
                    return Reply(200, granted, {"Content-Type": "application/json"})
        return refusal(404)

    def in_organization(self, request: Request, part: str, user: str, body: Json) -> Reply:
        query = request.query
        match request.method, part:
            case "GET", "entitlement-set":
                rights = {"operations": True, "state-storage": True}
                return document(200, {"data": {"type": "entitlement-sets", "id": "org", "attributes": rights}})
            case "GET", "projects":
                wanted = [name for name in self.projects if query.get("filter[names]", name) == name]
                return page(request, [self.show_project(name) for name in wanted])
            case "POST", "projects":
                self.projects.append(body["data"]["attributes"]["name"])
                return document(201, {"data": self.show_project(self.projects[-1])})
            case "GET", "workspaces":
                return page(request, [self.show(it, user) for it in self.workspaces.values() if matches(it, query)])
            case "POST", "workspaces" if user != "reader":
                return self.create(body["data"], user)
        return refusal(404)

    def create(self, data: Json, user: str) -> Reply:
        name, related = data["attributes"]["name"], data.get("relationships", {})
        if name in self.workspaces or not re.fullmatch(r"[\w-]+", name):
            return refusal(422, "Name is invalid, or has already been taken")
        tags = tags_of([it for kind in ("tags", "tag-bindings") for it in related.get(kind, {}).get("data") or []])
        project = (related.get("project", {}).get("data") or {}).get("id", "prj-Default").removeprefix("prj-")
        # The peers name no mode, so they get the organization's. Here that is local unless the file says otherwise.
        mode = data["attributes"].get("execution-mode", "remote" if self.is_set("remote-by-default") else "local")
        self.workspaces[name] = Workspace(name, mode, project, tags)
        return document(201, {"data": self.show(self.workspaces[name], user)})

    def in_workspace(self, request: Request, it: Workspace, rest: list[str], user: str, body: Json) -> Reply:
        match request.method, rest:
            case "GET", []:
                pass
            case "GET", ["current-state-version-outputs"] if it.current:
                return page(request, [self.show_output(it.current, name, reveal=False) for name in it.current.outputs])
            case "GET", ["vars" | "all-vars"]:
                return page(request, [])
            case "GET", ["tag-bindings" | "effective-tag-bindings"]:
                pairs = [{"key": key, "value": value} for key, value in it.tags.items()]
                return page(request, [{"type": rest[0], "id": pair["key"], "attributes": pair} for pair in pairs])
            case _ if user == "reader":
                return refusal(404)
            case "GET", ["current-state-version"] if it.current:
                return document(200, {"data": self.show_version(it.current)})
            case "PATCH", []:
                it.mode = body["data"].get("attributes", {}).get("execution-mode", it.mode)
            case ("POST", ["relationships", "tags"]) | ("PATCH", ["tag-bindings"]):
                it.tags |= tags_of(body["data"])
                return Reply(204) if request.method == "POST" else document(200, {"data": []})
            case "POST", ["state-versions"]:
                return self.write(it, body["data"]["attributes"], user)
            case ("POST", ["actions", "safe-delete"]) | ("DELETE", []):
                return self.delete(it, is_safe=request.method == "POST")
            case "POST", ["actions", action]:
                return self.lock(it, action, user, body)
            case _:
                return refusal(404)
        return document(200, {"data": self.show(it, user)})

    def lock(self, it: Workspace, action: str, user: str, body: Json) -> Reply:
        if (action == "lock") == bool(it.holder) or (action == "unlock" and it.holder != user):
            return refusal(409, f"Unable to {action} workspace. The workspace is locked by User {it.holder}.")
        if action == "unlock" and it.versions and it.versions[-1].content is None:
            return refusal(409, "The latest state version is still pending")
        if action == "unlock" and self.is_set("busy", once=True):
            return refusal(503, "The latest state version is not finalized yet")
        it.holder = user if action == "lock" else None
        it.reason = body.get("reason") or body.get("data", {}).get("attributes", {}).get("reason", "")
        it.versions = it.finalized()
        it.current = it.versions[-1] if it.versions else None
        return document(200, {"data": self.show(it, user)})

    def write(self, it: Workspace, given: Json, user: str) -> Reply:
        content = base64.b64decode(given["state"]) if "state" in given else None
        if content is not None and self.is_set("small"):
            return Reply(413)
        if content is not None and not is_described(content, given["md5"], given["serial"]):
            return refusal(422, "The checksum or the serial is not the state's")
        if it.holder != user:
            return refusal(409, "You must lock the workspace before creating a state version")
        last = it.finalized()[-1] if it.finalized() and not given.get("force") else None
        if last and given.get("lineage", last.lineage) != last.lineage:
            return refusal(409, "The lineage differs")
        if last and given["serial"] <= last.serial and given["md5"] != last.md5:
            return refusal(409, "The serial is not greater, and the contents differ")
        outputs = json.loads(base64.b64decode(given.get("json-state-outputs", "")) or "{}") or {}
        key = f"sv-{len(self.versions)}"
        self.versions[key] = Version(key, given["serial"], given.get("lineage", ""), given["md5"], outputs, content)
        it.versions.append(self.versions[key])
        return document(201, {"data": self.show_version(self.versions[key])})

    def delete(self, it: Workspace, is_safe: bool) -> Reply:
        has_resources = it.current and json.loads(it.current.content or b"{}").get("resources")
        if is_safe and (has_resources or it.holder):
            return refusal(409, "Workspace is managing resources, or is locked")
        del self.workspaces[it.name]
        return Reply(204)

    def answer_archive(self, request: Request) -> Reply:
        if self.is_set("cut"):
            raise ConnectionError
        # The peers send their token along with an upload.
        if request.headers["Authorization"] and "terrane" in request.headers.get("User-Agent", "terrane"):
            (self.scratch / "leaked").touch()
            return Reply(400)
        if self.is_set("archive-fails"):
            return Reply(403)
        version = self.versions[request.path.split("secret-")[1]]
        if request.method == "PUT" and "/json/" not in request.path:
            if not is_described(request.body, version.md5, version.serial):
                return Reply(422)
            version.content = request.body
        return Reply(200, b"" if request.method == "PUT" else version.content or b"")

    def show(self, it: Workspace, user: str) -> Json:
        rights = ("update", "lock", "unlock", "force-unlock", "force-delete", "queue-run", "read-state-versions")
        attributes = {
            "name": it.name,
            "execution-mode": it.mode,
            "operations": it.mode != "local",
            "terraform-version": "latest",
            "locked": bool(it.holder),
            "locked-reason": it.reason,
            "tag-names": [key for key, value in it.tags.items() if not value],
            "permissions": {f"can-{right}": user != "reader" for right in rights},
        }
        current = it.current and {"type": "state-versions", "id": it.current.id}
        related = {
            "project": {"data": {"type": "projects", "id": f"prj-{it.project}"}},
            "current-state-version": {"data": current},
        }
        return {"type": "workspaces", "id": f"ws-{it.name}", "attributes": attributes, "relationships": related}

    def show_project(self, name: str) -> Json:
        return {"type": "projects", "id": f"prj-{name}", "attributes": {"name": name}}

    def show_version(self, version: Version) -> Json:
        attributes: Json = {"serial": version.serial, "status": "pending", "resources-processed": True}
        attributes["created-at"] = version.created
        if version.content is None:
            attributes["hosted-state-upload-url"] = f"{self.archive}/secret-{version.id}"
            attributes["hosted-json-state-upload-url"] = f"{self.archive}/json/secret-{version.id}"
        else:
            # The service gives both kinds of address: its own, which needs the token, and the archive's.
            own = f"{self.address}/api/state-versions/{version.id}/hosted_state"
            attributes["hosted-state-download-url"] = (
                own if version.serial % 2 else f"{self.archive}/secret-{version.id}"
            )
            attributes["status"] = "finalized"
        return {"type": "state-versions", "id": version.id, "attributes": attributes}

    def show_output(self, version: Version, name: str, reveal: bool) -> Json:
        output = version.outputs[name]
        value = output["value"] if reveal or not output["sensitive"] else None
        attributes = {"name": name, "sensitive": output["sensitive"], "value": value, "detailed-type": output["type"]}
        return {"type": "state-version-outputs", "id": f"wsout.{version.id}.{name}", "attributes": attributes}


def is_described(content: bytes, md5: str, serial: int) -> bool:
    return hashlib.md5(content).hexdigest() == md5 and bool(json.loads(content)["serial"] == serial)


def matches(it: Workspace, query: dict[str, str]) -> bool:
    keys = {key: query.get(name.replace("[key]", "[value]")) for name, key in query.items() if name.endswith("[key]")}
    wanted = dict.fromkeys(filter(None, query.get("search[tags]", "").split(","))) | keys
    return (
        query.get("search[name]", "") in it.name
        and query.get("filter[project][id]", f"prj-{it.project}") == f"prj-{it.project}"
        and all(key in it.tags and (not value or it.tags[key] == value) for key, value in wanted.items())
    )


def start(site: Site) -> Environment:
    authority, certificate, key = certify(site.scratch, f"IP:{LOOPBACK}")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    service = Service(site.scratch)
    host = f"{LOOPBACK}:{site.serve(service.answer, tls)}"
    service.address = f"https://{host}"
    service.archive = f"https://{LOOPBACK}:{site.serve(service.answer_archive, tls)}"
    settings = site.scratch / "hosted.tfrc"
    usual = Path(os.environ["TF_CLI_CONFIG_FILE"]).read_text()
    settings.write_text(f'{usual}\ncredentials "{host}" {{ token = "token-of-ann" }}\n')
    # The proxy refuses every host but loopback, so that no default one can be reached.
    return site.proxy({}) | {
        "TF_CLOUD_HOSTNAME": host,
        "TF_CLI_CONFIG_FILE": str(settings),
        "SSL_CERT_FILE": str(authority),
    }
