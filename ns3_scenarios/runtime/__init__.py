"""The processes that make the reports and answer the learner."""
