"""What runs the flows: Prefect's server, work pools, the cluster, artifacts and notifications."""
