"""Each site's things to fix, from the audit of the published snapshot."""

from urllib.parse import quote

from fastapi import APIRouter, Request, Response

from linkanalysis.audit import ADVICE, DomainAudit, Finding, audit_csv, findings
from quadrank.console.responses import render, services_of
from webcore.catalog import DomainNames

router = APIRouter()


@router.get("/sites")
def sites(request: Request) -> Response:
    manifest, audit = services_of(request).audit()
    rows = [(domain, _by_problem(domain)) for domain in audit.domains]
    return render(request, "sites.html", manifest=manifest, rows=rows, advice=ADVICE)


@router.get("/site")
def site(request: Request, domain: str) -> Response:
    found = _audit_of(request, domain)
    return render(request, "site.html", domain=found, problems=_by_problem(found), advice=ADVICE)


@router.get("/site.csv")
def download(request: Request, domain: str) -> Response:
    found = _audit_of(request, domain)
    name = quote(f"{found.name} - to fix.csv", safe="")
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{name}"}
    return Response(audit_csv([found]), headers=headers, media_type="text/csv")


def _audit_of(request: Request, name: str) -> DomainAudit:
    domains = services_of(request).audit()[1].domains
    return domains[DomainNames(each.name for each in domains).number(name)]


def _by_problem(domain: DomainAudit) -> dict[str, list[Finding]]:
    groups: dict[str, list[Finding]] = {}
    for finding in findings(domain):
        groups.setdefault(finding.problem, []).append(finding)
    return groups
