import pytest

from tests.support.shared_store import open_shared_store
from tests.support.workspace import SHARED, Workspace


def pytest_addoption(parser):
    parser.addoption(
        "--trials",
        type=int,
        default=2,
        help="number of trials of each fault injection test, and scale of the randomized tests",
    )


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Fail a test that is skipped for lack of a file in `../shared`, if that directory exists."""
    report = yield
    if report.skipped and SHARED.is_dir() and "../shared" in str(report.longrepr):
        report.outcome = "failed"
        report.longrepr = f"{SHARED} exists, but this test was skipped: {report.longrepr[-1]}"
    return report


@pytest.fixture(scope="session")
def samples():
    """The directory of third-party result files, which are not in the repository."""
    if not (SHARED / "samples").is_dir():
        pytest.skip("needs ../shared/samples")
    return SHARED / "samples"


@pytest.fixture
def workspace(tmp_path, monkeypatch, capfd):
    """An empty `Workspace`, which is also the working directory."""
    monkeypatch.chdir(tmp_path)
    workspace = Workspace(tmp_path, capfd)
    yield workspace
    workspace.close_connection()


@pytest.fixture(scope="module")
def shared_cases(request, tmp_path_factory):
    """The `Case` of each selected test of the module that has the decorator `share_store`."""
    test_items = [item for item in request.session.items if item.module is request.module]
    with open_shared_store(tmp_path_factory.mktemp("cases"), test_items) as cases:
        yield cases


@pytest.fixture
def case(request, shared_cases, capfd):
    """The `Case` of the current test. See `tests/support/shared_store.py`."""
    case = shared_cases[request.node]
    case.capfd = capfd
    case.select_rows()
    return case
