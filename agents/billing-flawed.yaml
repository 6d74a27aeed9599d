# An earlier draft of billing.yaml, which reads the balance out before it has checked who is calling.
name: billing
run: agents.billing:Hasty
