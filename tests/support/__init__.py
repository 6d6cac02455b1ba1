"""What the tests share: a real client, a loopback mirror and the command line."""
