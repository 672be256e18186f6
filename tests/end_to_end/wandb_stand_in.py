"""Enough of Weights & Biases for its own client to log, list and delete runs, and to list reports."""

import base64
import json
import re
import urllib.parse

from loopback import Server

KEY = "5ec4e7" * 6 + "c0de"
IDENTITY = "head.claims+of.signature"
ENTITY = "the-team"
PAGE = 3


def operation(request):
    if request.path != "/graphql":
        return "stream"
    return re.match(r"\s*(?:query|mutation)? ?(\w*)", request.body["query"])[1]


def page_of(nodes, cursor):
    start = int(cursor or 0)
    return {
        "edges": [{"node": node, "cursor": ""} for node in nodes[start : start + PAGE]],
        "pageInfo": {"endCursor": str(start + PAGE), "hasNextPage": start + PAGE < len(nodes)},
    }


class Wandb(Server):
    def __init__(self, tls=None):
        super().__init__(tls)
        self.runs = {}
        self.deleted = set()
        self.reports = []

    def answer(self, request):
        if request.path == "/oidc/token":
            form = {"grant_type": ["urn:ietf:params:oauth:grant-type:jwt-bearer"], "assertion": [IDENTITY]}
            is_form = request.headers["Content-Type"] == "application/x-www-form-urlencoded"
            if not is_form or urllib.parse.parse_qs(request.raw.decode()) != form:
                return 401, {}, {"error": request.raw.decode()}
            return 200, {}, {"access_token": "granted", "expires_in": 3600}
        logins = ["Basic " + base64.b64encode(f"api:{KEY}".encode()).decode(), "Bearer granted"]
        if request.headers.get("Authorization") not in logins:
            return 401, {}, {"errors": [{"message": "user is not logged in"}]}
        if request.path != "/graphql":
            return self.stream(request)
        given = request.body.get("variables") or {}
        match operation(request):
            case "UpsertBucket" if given["name"] in self.deleted:
                return 410, {}, {"errors": [{"message": "run was previously created and deleted"}]}
            case "UpsertBucket":
                data = self.upsert(given)
            case "DeleteRun" if given["id"][3:] in self.deleted:
                return 404, {}, {"errors": [{"message": "run not found"}]}
            case "DeleteRun":
                self.deleted.add(self.runs.pop(given["id"][3:])["name"])
                data = {"deleteRun": {"clientMutationId": None}}
            case "Runs":
                data = self.list_runs(given)
            case "upsertView":
                self.reports.append(given | {"id": f"view{len(self.reports)}=="})
                data = {"upsertView": {"view": self.reports[-1]}}
            case "ProjectViews":
                data = {"project": {"allViews": page_of(self.reports, given.get("cursor"))}}
            case "CreateRunFiles":
                data = {"createRunFiles": {"runID": "", "uploadHeaders": [], "files": []}}
            case _:
                viewer = {
                    "id": "u",
                    "entity": ENTITY,
                    "name": "u",
                    "username": "u",
                    "email": "",
                    "flags": "{}",
                }
                viewer |= {
                    "admin": False,
                    "deletedAt": None,
                    "teams": {"edges": []},
                    "apiKeys": {"edges": []},
                }
                data = {"viewer": viewer, "serverInfo": {"features": []}}
                data |= dict.fromkeys(["ProjectType", "RunType"], {"fields": []})
        return 200, {}, {"data": data}

    def upsert(self, given):
        new = {"id": "id:" + given["name"], "history": [], "summary": {}, "exitcode": None, "entity": ENTITY}
        run = self.runs.setdefault(given["name"], new)
        run |= {name: value for name, value in given.items() if value is not None}
        project = {"id": "p", "name": run["project"], "entity": {"id": "e", "name": run["entity"]}}
        return {"upsertBucket": {"bucket": self.describe(run) | {"project": project}, "inserted": run is new}}

    def describe(self, run):
        shown = {name: run[name] for name in ["id", "name", "config"]}
        return shown | {
            "state": "finished",
            "summaryMetrics": json.dumps(run["summary"]),
            "historyLineCount": len(run["history"]),
        }

    def list_runs(self, given):
        wanted = json.loads(given["filters"]).items()
        runs = [
            self.describe(run)
            for run in self.runs.values()
            if all(config(run).get(key[7:], run.get(key)) == value for key, value in wanted)
        ]
        project = {"runCount": len(runs), "readOnly": False, "runs": page_of(runs, given.get("cursor"))}
        return {"project": project if self.runs else None}

    def stream(self, request):
        entity, project, name = re.fullmatch("/files/(.+)/(.+)/(.+)/file_stream", request.path).groups()
        run, files = self.runs[name], request.body.get("files", {})
        assert (entity, project) == (run["entity"], run["project"])
        if history := files.get("wandb-history.jsonl"):
            assert history["offset"] <= len(run["history"])
            run["history"][history["offset"] :] = map(json.loads, history["content"])
        if summary := files.get("wandb-summary.json"):
            run["summary"] = json.loads(summary["content"][0])
        if request.body.get("complete"):
            run["exitcode"] = request.body["exitcode"]
        return 200, {}, {"exitcode": None, "limits": {}}


def config(run):
    return {name: entry["value"] for name, entry in json.loads(run["config"]).items()}
