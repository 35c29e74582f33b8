"""What is made of the labels: estimates, plans, choices, diagnoses, the report and exports."""
