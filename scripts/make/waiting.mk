.PHONY: test-waiting

test-waiting: ready packages-discovery ## Test the wall and gil-wait modes on a real server
	$(Q)$(PYTEST) tests/rigs/test_waiting_server.py
