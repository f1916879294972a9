"""Per language: propose recipes and repairs, and say how tests run. Executes nothing."""
