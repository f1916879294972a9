"""Java and Kotlin, as the builder sees them."""

from forkyard.ecosystems import guests
from forkyard.ecosystems.java import gradle, maven, repairs, reporting
from forkyard.ecosystems.language import Draft, Language, Project
from forkyard.results.events import Injection, Plan


class Java(Language):
    names = ("java", "kotlin")
    programs = ("java", "javac", "mvn", "gradle")
    artifacts = ("target/", ".gradle/", ".kotlin/")
    manifests = (
        "pom.xml",
        "build.gradle",
        "build.gradle.kts",
        "settings.gradle",
        "settings.gradle.kts",
    )
    sources = r"\.(java|kt|groovy|scala)$"
    tests = r"(?i)test.*\.(java|kt|groovy|scala)$"
    rules = repairs.RULES

    def draft(self, project: Project) -> Draft:
        manifest = project.tree.files(*self.manifests)[0]
        draft = maven.draft if manifest.name.lower() == "pom.xml" else gradle.draft
        return draft(project, manifest)

    def reporters(self, folder: str, plan: Plan) -> Injection:
        files = guests.files("java") | reporting.maven_options(folder, plan)
        return Injection(files, dialects={"maven": reporting.Surefire()})
