"""JavaScript and TypeScript: npm, Yarn, pnpm and their test runners."""
