"""OpenTelemetry traces as evidence: `wire` reads a request, `spans` and `genai` interpret it, `receiving` stores it."""
