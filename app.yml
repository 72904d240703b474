# The GitHub App's manifest. `approvebot setup` registers the App from it, adding
# your addresses, and `approvebot doctor` compares the registered App with it.
# A line marked "Optional" can be dropped along with the feature that it names.
name: approvebot
description: Merges what your policy permits, and gives everything else an Approve button.
public: false

default_permissions:
  # Read CI results. Write the approvebot check run and its buttons.
  checks: write
  # Read the policy and diffs. GitHub asks for write to merge, and to update or delete a branch.
  contents: write
  # Read pull requests and reviews. Write to approve, update a branch, and open an agent's pull request.
  pull_requests: write
  # Read CI that reports commit statuses. Without it a failed status would go unseen.
  statuses: read
  # List repositories and read an approver's role. Every App has it.
  metadata: read
  # Tell workflows apart that have a job of the same name, and read the run behind a deployment.
  # Optional: re-runs told apart by workflow, and deployment gates.
  actions: read
  # Check that an approver is in a team.
  # Optional: approvals.teams.
  members: read
  # Hear that a merge queue wants checks on its commit. Write to take a held pull request out of the queue.
  # Optional: merge queues.
  merge_queues: write
  # GitHub refuses an App's merge of a change under .github/workflows without it.
  # Optional: merging bumps of GitHub Actions.
  workflows: write
  # Read a plan, and set the labels that show its state.
  # Optional: plans.
  issues: write
  # Answer a deployment protection rule.
  # Optional: deployment gates.
  deployments: write

# GitHub sends installation and installation_repositories to every App.
default_events:
  # A pull request opened, moved, was labelled or closed.
  - pull_request
  # A review approves, or asks for changes.
  - pull_request_review
  # A button was clicked, or a CI job changed.
  - check_run
  # CI finished.
  - check_suite
  # CI that reports commit statuses changed.
  - status
  # The policy changed, or a base branch moved.
  - push
  # A repository was renamed, transferred or archived.
  - repository
  # Optional: merge queues.
  - merge_group
  # Optional: plans.
  - issues
  # Optional: deployment gates.
  - deployment_protection_rule
