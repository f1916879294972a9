"""Java and Kotlin: Maven and Gradle."""
