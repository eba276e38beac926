"""The part of GitHub's REST API that the store uses, written from its documentation, as a WSGI application."""

import base64
import hashlib

from flask import Flask, request

TOKEN = "token-for-tests"
REPOSITORY = "example/notes"
LARGEST_INLINE = 1024 * 1024


def sha_of(data):
    return hashlib.sha1(f"blob {len(data)}\0".encode() + data).hexdigest()


def github_app(branches):
    """`branches` maps each branch's name to its files, and `main` is the default."""
    app = Flask(__name__)
    contents = f"/repos/{REPOSITORY}/contents/<path:path>"
    not_found = {"message": "Not Found"}, 404

    @app.before_request
    def authenticate():
        return (
            None if request.headers.get("Authorization") == f"Bearer {TOKEN}" else ({"message": "Bad credentials"}, 401)
        )

    @app.get(contents)
    def get(path):
        files, accept = branches.get(request.args.get("ref", "main"), {}), request.headers["Accept"]
        if any(name.startswith(f"{path}/") for name in files):
            return {"type": "dir", "path": path, "entries": []} if ".object" in accept else []
        if (data := files.get(path)) is None:
            return not_found
        if ".raw" in accept:
            return data
        inline = {"encoding": "base64", "content": base64.encodebytes(data).decode()}
        body = inline if len(data) <= LARGEST_INLINE else {"encoding": "none", "content": ""}
        return {"type": "file", "path": path, "size": len(data), "sha": sha_of(data), **body}

    @app.route(contents, methods=["PUT", "DELETE"])
    def change(path):
        body = request.json
        files = branches.get(body.get("branch", "main"))
        if files is None or (request.method == "DELETE" and path not in files):
            return not_found
        for needed in ["message", *(["sha"] if path in files else [])]:
            if needed not in body:
                return {"message": f'Invalid request.\n\n"{needed}" wasn\'t supplied.'}, 422
        if path in files and body["sha"] != sha_of(files[path]):
            return {"message": f"{path} does not match {body['sha']}"}, 409
        if request.method == "DELETE":
            del files[path]
            return {"content": None}
        status, files[path] = 200 if path in files else 201, base64.b64decode(body["content"])
        return {"content": {"path": path, "sha": sha_of(files[path])}}, status

    @app.get(f"/repos/{REPOSITORY}/git/trees/<path:branch>")
    def tree(branch):
        files = branches["main" if branch == "HEAD" else branch]
        return {"truncated": False, "tree": [{"path": path, "type": "blob", "mode": "100644"} for path in files]}

    return app
