"""The bucket against canned replies. tests/flows/test_scale.py runs it against a real server."""

import io
from datetime import UTC, datetime

import pytest

from schemas.errors import CyclaneError
from warehouse.store import Folder

pytest.importorskip("boto3")

from botocore.stub import Stubber

from warehouse.bucket import Bucket

WRITTEN_AT = datetime(2020, 1, 1, tzinfo=UTC)
KEYS = {"aws_access_key_id": "id", "aws_secret_access_key": "secret"}


@pytest.fixture
def bucket(tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", "http://127.0.0.1:9")
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    return Bucket("s3://ships/prefix", KEYS, Folder(tmp_path))


@pytest.fixture
def replies(bucket):
    with Stubber(bucket.client) as stubber:
        yield stubber
        stubber.assert_no_pending_responses()


def test_delta_lake_is_given_the_keys_and_the_endpoint(bucket):
    endpoint = {"aws_region": "eu-west-1", "aws_endpoint_url": "http://127.0.0.1:9", "aws_allow_http": "true"}
    assert bucket.delta_options == KEYS | endpoint


def test_an_absent_file_has_no_time_and_a_refusal_is_a_sentence(bucket, replies):
    replies.add_response("head_object", {"LastModified": WRITTEN_AT}, {"Bucket": "ships", "Key": "prefix/a"})
    replies.add_client_error("head_object", "404")
    replies.add_client_error("head_object", "403")
    assert bucket.written_at("a") == WRITTEN_AT.timestamp()
    assert bucket.written_at("a") is None
    with pytest.raises(CyclaneError, match="s3://ships/prefix cannot be used"):
        bucket.written_at("a")


def test_every_page_of_a_listing_is_read(bucket, replies):
    first_page = {"Contents": [{"Key": "prefix/models/a", "LastModified": WRITTEN_AT}]}
    replies.add_response("list_objects_v2", first_page | {"IsTruncated": True, "NextContinuationToken": "next"})
    replies.add_response("list_objects_v2", {"Contents": [{"Key": "prefix/models/b", "LastModified": WRITTEN_AT}]})
    assert bucket.files("models") == {"models/a": WRITTEN_AT.timestamp(), "models/b": WRITTEN_AT.timestamp()}


def test_a_file_is_copied_to_the_home_once(bucket, replies, tmp_path):
    replies.add_response("get_object", {"Body": io.BytesIO(b"rows")})
    assert bucket.on_disk("delta/a").read_bytes() == b"rows"
    assert bucket.on_disk("delta/a") == tmp_path / "cache" / "delta" / "a"
