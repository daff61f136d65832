"""`weir reset` deletes everything or nothing, whichever ACL is missing."""

import pytest
from confluent_kafka import ConsumerGroupTopicPartitions
from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
)

from support.broker import TIMEOUT_S, Broker, wait_until
from support.kafka_job import KafkaJob, result, source

COUNTS = source("STREAM", "orders", "k STRING KEY, v INT")
COUNTS += result("TABLE", "SELECT v, COUNT(*) AS n FROM orders GROUP BY v")
CLUSTER = ResourceType.BROKER, "kafka-cluster", ResourcePatternType.LITERAL


def deny_deleting(broker, *resources):
    """Replaces every ACL. All else is allowed."""
    anything = ResourceType.ANY, None, ResourcePatternType.ANY, None, None
    every = AclBindingFilter(*anything, AclOperation.ANY, AclPermissionType.ANY)
    broker.admin.delete_acls([every])[every].result(TIMEOUT_S)
    rights = (
        (AclOperation.ALL, AclPermissionType.ALLOW),
        (AclOperation.DELETE, AclPermissionType.DENY),
    )
    for right in rights:
        for done in broker.admin.create_acls(
            [AclBinding(*resource, "User:ANONYMOUS", "*", *right) for resource in resources]
        ).values():
            done.result(TIMEOUT_S)
    wait_until(
        lambda: len(broker.admin.describe_acls(every).result(TIMEOUT_S)) == 2 * len(resources),
        "the ACLs",
    )


def possessions(job):
    asked = job.broker.admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(job.app)])
    offsets = asked[job.app].result(TIMEOUT_S).topic_partitions
    topics = {topic for topic in job.broker.topics() if topic.startswith(job.app)}
    return topics, {(p.topic, p.partition, p.offset) for p in offsets}


@pytest.mark.kafka
def test_a_refused_reset_changes_nothing(weir, start_cluster, tmp_path):
    cluster = start_cluster(
        "--brief",
        "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "allow.everyone.if.no.acl.found=true",
    )
    job = KafkaJob(weir, Broker(cluster.address), tmp_path)
    job.create("orders")
    job.send("orders a=1@1000", "orders b=1@1000")
    job.run(COUNTS)
    before = possessions(job)
    reset = "reset", "--brokers", cluster.address, "--app", job.app, "--yes"
    every_topic = ResourceType.TOPIC, job.app, ResourcePatternType.PREFIXED
    one_topic = ResourceType.TOPIC, job.app + "-weir.progress", ResourcePatternType.PREFIXED
    group = ResourceType.GROUP, job.app, ResourcePatternType.LITERAL
    for denied in ([every_topic, CLUSTER], [one_topic, CLUSTER], [group]):
        deny_deleting(job.broker, *denied)
        assert "Delete" in weir(*reset, status=1).stderr
        assert possessions(job) == before, denied
    job.send("orders c=1@2000")
    job.run(COUNTS)
    assert job.values()[-1] == "3"

    deny_deleting(job.broker, one_topic)  # Delete on the cluster covers every topic
    weir(*reset)
    wait_until(lambda: possessions(job) == ({job.app + "-rejects"}, set()), "the deletions")
