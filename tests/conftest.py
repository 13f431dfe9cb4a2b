import os

import pytest

import planewise as pw
from planewise._kernels import machine
from planewise._kernels.call import forget_plans
from planewise._planning import stretches, unpooling
from planewise._planning.pooling import methods, tiles

os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def pytest_report_header():
    return f"planewise: {machine.ISA} ({machine.ISA_NAME}), {pw.get_num_threads()} threads"


@pytest.fixture(autouse=True)
def default_threads():
    yield
    pw.set_num_threads(None)


@pytest.fixture
def replan(monkeypatch):
    """For tests that change how plans are made."""
    forget_plans()
    yield monkeypatch
    forget_plans()


@pytest.fixture(params=["real tiles", "tiny tiles", "halved tiles"])
def tile_sizes(request, replan):
    """Tiny tiles take small arrays down the paths that only huge ones take otherwise."""
    if request.param != "real tiles":
        replan.setattr(tiles, "_TILE_BYTES", 128 if request.param == "tiny tiles" else 4096)
        replan.setattr(tiles, "_MOST_BYTES", 1024)
        replan.setattr(tiles, "_RUN_BYTES", 16)
        replan.setattr(stretches, "_TILE_BYTES", 100)
        replan.setattr(stretches, "_FRESH_BYTES", 1000)
        replan.setattr(unpooling, "_PIECE", 37)


@pytest.fixture
def any_method(replan):
    """Make the planner take a given method wherever it applies, whatever it costs."""

    def prefer(method):
        replan.setattr(methods, "preference", lambda option: (option.method is not method, option.cost))

    return prefer
