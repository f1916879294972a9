"""Ruby: Bundler, RSpec, Minitest and test-unit."""
