"""Each site's things to fix, from the audit of the published snapshot."""

from urllib.parse import quote

from fastapi import APIRouter, Request, Response

from linkanalysis.audit.findings import PROBLEMS, audit_csv, findings
from linkanalysis.audit.results import DomainAudit
from quadrank.console.responses import Field, act, href, render, services_of
from quadrank.jobs.audit import problem_named
from webcore.catalog import DomainNames
from webcore.changes import DISMISS, Dismissal

router = APIRouter()


@router.get("/sites")
def sites(request: Request) -> Response:
    manifest, audit = services_of(request).audit()
    rows = [(domain, findings(domain)) for domain in audit.domains]
    return render(request, "sites.html", manifest=manifest, rows=rows)


@router.get("/site")
def site(request: Request, domain: str) -> Response:
    found = _audit_of(request, domain)
    return render(
        request, "site.html", domain=found, problems=findings(found), kinds=PROBLEMS.values()
    )


@router.get("/site.csv")
def download(request: Request, domain: str) -> Response:
    found = _audit_of(request, domain)
    name = quote(f"{found.name} - to fix.csv", safe="")
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{name}"}
    return Response(audit_csv([found]), headers=headers, media_type="text/csv")


@router.post("/dismiss")
def dismiss(request: Request, domain: Field, problem: Field, url: Field) -> Response:
    def record() -> str:
        dismissal = Dismissal(problem_named(problem), url, _audit_of(request, domain).name)
        services_of(request).change(DISMISS, dismissal=dismissal)
        return "It is dismissed, and will not be listed again. That can be undone under Changes."

    return act(request, href("site", domain=domain), record)


def _audit_of(request: Request, name: str) -> DomainAudit:
    domains = services_of(request).audit()[1].domains
    return domains[DomainNames(each.name for each in domains).number(name)]
