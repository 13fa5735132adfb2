"""The lines are shortened from what Cargo, Go, Maven, npm, uv, pip and their like print with no network."""

import pytest

from loki.results import network


@pytest.mark.parametrize(
    ("output", "host"),
    [
        ("[6] Could not resolve hostname (Could not resolve host: index.crates.io)", "index.crates.io"),
        ('x.go:2:8: github.com/a/b@v1: Get "https://proxy.golang.org/b.zip": dial tcp: lookup', "proxy.golang.org"),
        (
            "Could not transfer artifact org.a:b from/to central (https://repo.maven.apache.org/m)",
            "repo.maven.apache.org",
        ),
        ("npm error code EAI_AGAIN\nreason: getaddrinfo EAI_AGAIN registry.npmjs.org", "registry.npmjs.org"),
        ("See https://a.example\nFailed to fetch: https://me:word@pypi.org/simple/\n  cause: dns error", "pypi.org"),
        ("Failed to establish a new connection: [Errno -3] Temporary failure in name resolution", "the network"),
        ("ModuleNotFoundError: No module named 'app'", None),
        ("FileNotFoundError: data.csv", None),
        ("error[E0433]: failed to resolve: use of undeclared crate. See https://docs.rs", None),
    ],
)
def test_a_host_that_is_out_of_reach(output, host):
    assert network.out_of_reach(output) == host


@pytest.mark.parametrize(
    ("output", "service"),
    [
        ('connection to server at "127.0.0.1", port 5432 failed: Connection refused', "a service at 127.0.0.1:5432"),
        ("Error: connect ECONNREFUSED ::1:6379", "a service at ::1:6379"),
        ("Cannot connect to the Docker daemon at unix:///var/run/docker.sock", "a Docker daemon"),
        ("Listening on localhost:8000", None),
    ],
)
def test_a_service_that_refuses(output, service):
    assert network.refusing_service(output) == service
