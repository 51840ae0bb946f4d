.PHONY: test-discovery

test-discovery: interpreters packages-discovery ## Find Python in embedders, servers, bundles and a musl build
	$(Q)$(PYTEST) tests/rigs/test_discovery_hosts.py
