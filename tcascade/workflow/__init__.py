"""What users call: fitting, the fit they hold, and its saved form."""
