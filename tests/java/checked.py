from java.tools.toolchain import java


def checked_java(path, *arguments):
    """Runs a class with every JNI call checked, and returns the lines that it printed."""
    # PoCL replaces signal handlers for a moment as it starts, which the checks would report.
    checks = ["-Xcheck:jni", "-XX:+AllowUserSignalHandlers"]
    output = java(path, *checks, "--enable-native-access=ALL-UNNAMED", *arguments)
    assert "warning" not in output.lower(), output
    return output.splitlines()
