"""What this machine is configured to use: settings, mirrors and certificate authorities."""
