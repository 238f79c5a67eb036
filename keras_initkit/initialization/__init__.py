"""`initialize`: `survey` finds how layers connect, `plan` what each should do, and `parts` do it."""
