import pytest


@pytest.fixture(scope="session")
def phantom_video(cli, tmp_path_factory):
    """`phantom.recording(0, 4)` in USC-TIMIT's layout, with its sound, labels and wall."""
    folder = tmp_path_factory.mktemp("speaker")
    cli("phantom", f"--out={folder}", "--recordings=2", "--seconds=4")
    return min(folder.rglob("*.avi"))
