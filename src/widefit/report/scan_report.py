"""The report of associations by themselves."""

from pathlib import Path

from widefit.comparison.scan import AssociationScan
from widefit.report.association_figures import draw_quantiles, draw_scan
from widefit.report.page import embedded, write_page

_ROWS = 20
_SHOWN = ("feature", "symbol", "chromosome", "position", "class", "effect", "se", "p_value", "q_value")


def write_scan_report(scan: AssociationScan, folder: Path) -> None:
    figures = {"qq": draw_quantiles(scan.table)} if scan.table.p_value.count() else {}
    if figures and scan.loci is not None:
        figures["manhattan"] = draw_scan(scan.table, scan.loci, scan.fdr)
    clearest = scan.table.nsmallest(_ROWS, "p_value").dropna(subset="p_value").filter(_SHOWN)
    write_page(
        "scan.html",
        folder / "report.html",
        title=f"Associations with {scan.target}",
        scan=scan,
        clearest=clearest.rename(columns={"se": "its SE", "p_value": "p", "q_value": "q"}),
        figures={name: embedded(figure, folder / "figures" / name, ["svg"]) for name, figure in figures.items()},
    )
