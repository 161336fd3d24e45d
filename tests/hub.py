"""A stand-in for the Hub's HTTP interface: enough to create, upload and download repositories."""

import base64
import hashlib
import json
import re
from urllib.parse import unquote, urlsplit

COMMIT = "a" * 40
MISSING = (404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": COMMIT}, {"error": "not found"})


class Hub:
    def __init__(self):
        # Keyed by ("models" | "datasets" | "spaces", repo id).
        self.files, self.private, self.sdks = {}, {}, {}
        self.has_paid_plan = True

    def __call__(self, method, url, headers, body):
        path, host = unquote(urlsplit(url).path), f"http://{headers['Host']}"
        if path == "/api/validate-yaml":
            return 200, {}, {}
        if path == "/api/repos/create":
            if "Authorization" not in headers:
                return 401, {}, {"error": "Invalid username or password."}
            return self.create(json.loads(body), host)
        if api := re.fullmatch(r"/api/(\w+)/([^/]+/[^/]+)(?:/([\w-]+)/?([^/]*)/?(.*))?", path):
            if api.group(1, 2) in self.files:
                return self.api(
                    api.group(1, 2), api[3], api[5], body, "recursive=true" in url.lower(), host
                )
        elif file := re.fullmatch(
            r"/(?:(datasets|spaces)/)?([^/]+/[^/]+)/resolve/[^/]+/(.+)", path
        ):
            key = (file[1] or "models", file[2])
            content = self.files.get(key, {}).get(file[3])
            if content is not None and (not self.private[key] or "Authorization" in headers):
                return (
                    200,
                    {"ETag": hashlib.sha1(content).hexdigest(), "X-Repo-Commit": COMMIT},
                    content,
                )
        return MISSING

    def create(self, request, host):
        kind = f"{request.get('type') or 'model'}s"
        key = (kind, f"{request['organization']}/{request['name']}")
        if request.get("sdk") in ("gradio", "docker") and not self.has_paid_plan:
            return 402, {}, {"error": "This Space requires a PRO subscription."}
        url = f"{host}/{'' if kind == 'models' else kind + '/'}{key[1]}"
        if key in self.files:
            return 409, {}, {"error": "You already created this repo", "url": url}
        self.files[key], self.sdks[key] = {}, request.get("sdk")
        self.private[key] = request.get("visibility") == "private"
        return 200, {}, {"url": url}

    def api(self, key, action, folder, body, recursive, host):
        files = self.files[key]
        if action == "preupload":
            plans = [
                {"path": f["path"], "uploadMode": "regular", "shouldIgnore": False}
                for f in json.loads(body)["files"]
            ]
            return 200, {}, {"files": plans}
        if action == "commit":
            for line in map(json.loads, body.splitlines()):
                if line["key"] == "file":
                    files[line["value"]["path"]] = base64.b64decode(line["value"]["content"])
            return 200, {}, {"commitOid": COMMIT, "commitUrl": f"{host}/{key[1]}/commit/{COMMIT}"}
        entries = [
            {
                "type": "file",
                "path": name,
                "size": len(content),
                "oid": hashlib.sha1(content).hexdigest(),
            }
            for name, content in files.items()
        ]
        folders = sorted({name.rpartition("/")[0] for name in files} - {""})
        entries += [{"type": "directory", "path": name, "oid": COMMIT} for name in folders]
        if action == "paths-info":
            return (
                200,
                {},
                [e for e in entries if e["path"] in re.findall(r"paths=([^&]+)", unquote(body))],
            )
        if action == "tree":
            if folder and folder not in folders:
                return MISSING
            return (
                200,
                {},
                [
                    e
                    for e in entries
                    if e["path"].rpartition("/")[0] == folder or (recursive and not folder)
                ],
            )
        siblings = [{"rfilename": name} for name in files]
        return (
            200,
            {},
            {"id": key[1], "sha": COMMIT, "private": self.private[key], "siblings": siblings},
        )
