"""The paper's study: its experiments, figures and tables."""
