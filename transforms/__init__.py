"""Light curves to examples and candidates. docs/architecture.md describes the layers of this package."""
