"""What the user asked for: settings and approvals."""
