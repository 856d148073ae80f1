"""Code that was compiled against an earlier release still links."""

import pytest

from tests.java.surface import RECORD, breaks, current_surface, surface_of

pytestmark = pytest.mark.java

LISTING = """\
public interface dev.ferrule.Source {
  public abstract long size();
}
public final class dev.ferrule.Run implements java.lang.AutoCloseable {
  public void cancel();
}
final class dev.ferrule.Handle {
  public void close();
}
"""


def test_nothing_public_is_removed_or_changed():
    assert breaks(set(RECORD.read_text().splitlines()), current_surface()) == []


@pytest.mark.parametrize(
    ("old", "new", "broken"),
    [
        ("cancel();", "cancel();\n  public void pause();", []),
        ("AutoCloseable", "AutoCloseable,java.lang.Runnable", []),
        ("size();", "size();\n  public default long rank();", []),
        ("void close()", "int close()", []),
        ("void cancel()", "boolean cancel()", ["Run: public void cancel()"]),
        (" implements java.lang.AutoCloseable", "", ["Run: subtype of AutoCloseable"]),
        ("size();", "size();\n  public abstract int f();", ["Source: public abstract int f()"]),
        (
            "public interface",
            "interface",
            ["Source: interface", "Source: public abstract long size()"],
        ),
    ],
)
def test_additions_pass_and_changes_do_not(old, new, broken):
    assert breaks(surface_of(LISTING), surface_of(LISTING.replace(old, new))) == broken
