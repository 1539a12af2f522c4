"""Where each analytics vendor's exports keep things, and the usual names in other logs."""

from dataclasses import dataclass, field

# Roles that only help to make a column of the event table.
PAGE, ACTION, USER_AGENT, DATE, RECEIVED = "page", "action", "user_agent", "date", "received"

# Names that say only what sort of event it is. If the row has the role's field, that is the step.
GENERIC_EVENTS = {
    PAGE: (
        *("page_view", "pageview", "Page View", "Page Viewed", "screen_view"),
        *("$pageview", "$screen", "$mp_web_page_view", "[Amplitude] Page Viewed"),
    ),
    ACTION: ("event", "struct"),
}
# A tracker's own bookkeeping. Between every two steps, it would hide which follows which.
NO_STEPS = (
    *("$identify", "$create_alias", "$merge", "$set", "$groupidentify"),
    *("$pageleave", "$web_vitals", "$feature_flag_called", "page_ping"),
)
# A warehouse table has `path` or `param_page_location` for a field that the API keeps in one of these.
PROPERTY_BAGS = ("properties", "event_properties", "user_properties", "event_params")


@dataclass(frozen=True)
class Vendor:
    """For each role, the fields that may hold it. In a row, the first with a usable value counts."""

    name: str
    marks: tuple[str, ...]  # the export has all the fields in one of these
    user: tuple[str, ...]
    event: tuple[str, ...]
    timestamp: tuple[str, ...]
    known_user: tuple[str, ...] = ()
    message_id: tuple[str, ...] = ()
    sequence: tuple[str, ...] = ()  # all count, the first most
    page: tuple[str, ...] = ()
    action: tuple[str, ...] = ()
    user_agent: tuple[str, ...] = ()
    received: tuple[str, ...] = ()  # a time that is surely in UTC, where the event's may not be
    is_utc: bool = True  # its times with no zone
    attributes: dict[str, str] = field(default_factory=dict)  # field: our name for it


# The device's id comes before the account's, because it is the one that lasts through a sign-in.
VENDORS = (
    Vendor(
        "GA4",
        marks=("user_pseudo_id",),
        user=("user_pseudo_id",),
        event=("event_name", "name"),
        timestamp=("event_timestamp", "timestamp"),
        known_user=("user_id",),
        sequence=("batch_page_id", "batch_ordering_id", "batch_event_index"),
        page=(
            "event_params.page_location",
            "event_params.firebase_screen",
            "event_params.firebase_screen_class",
        ),
        attributes={
            "platform": "platform",
            "device.category": "device",
            "device.web_info.browser": "browser",
            "device.operating_system": "os",
            "app_info.version": "app_version",
            "geo.country": "country",
            "traffic_source.medium": "medium",
            "ecommerce.purchase_revenue": "revenue",
        },
    ),
    Vendor(
        "Snowplow",
        marks=("domain_userid", "derived_tstamp", "collector_tstamp"),
        user=("domain_userid", "user_id", "network_userid"),
        event=("event_name", "event"),
        timestamp=("derived_tstamp", "collector_tstamp"),
        known_user=("user_id",),
        message_id=("event_id",),
        page=("page_url", "page_urlpath", "unstruct_event_com_snowplowanalytics_mobile_screen_view_1.name"),
        action=("se_action",),
        user_agent=("useragent",),
        attributes={
            "platform": "platform",
            "br_family": "browser",
            "os_family": "os",
            "dvce_type": "device",
            "geo_country": "country",
            "mkt_medium": "medium",
            "app_id": "app",
            "tr_currency": "currency",
        },
    ),
    Vendor(
        "Amplitude",
        marks=("amplitude_id", "event_type server_upload_time", "device_id event_type event_properties"),
        user=("device_id", "amplitude_id"),
        event=("event_type",),
        timestamp=("event_time", "time"),
        known_user=("user_id",),
        message_id=("$insert_id", "uuid"),
        page=(
            "event_properties.[Amplitude] Page Location",
            "event_properties.[Amplitude] Page URL",
            "event_properties.[Amplitude] Page Path",
        ),
        attributes={
            "platform": "platform",
            "os_name": "os",
            "device_family": "device",
            "version_name": "app_version",
            "country": "country",
        },
    ),
    Vendor(
        "Umami",
        marks=("session_id url_path created_at",),
        user=("session_id",),
        event=("event_name", "url_path"),
        timestamp=("created_at",),
        known_user=("distinct_id",),
        message_id=("event_id",),
    ),
    Vendor(
        "PostHog",
        marks=tuple(f"distinct_id timestamp {each}" for each in ("uuid", "properties", "elements_chain")),
        user=("properties.$anon_distinct_id", "properties.$device_id", "distinct_id"),
        event=("event", "event_name"),
        timestamp=("timestamp",),
        known_user=("distinct_id",),
        message_id=("uuid", "id", "properties.$insert_id"),
        page=("properties.$current_url", "properties.$pathname", "properties.$screen_name"),
        attributes={"properties.$device_type": "device", "properties.$geoip_country_code": "country"},
    ),
    Vendor(
        "Mixpanel",
        marks=("properties.distinct_id properties.time",),
        user=("properties.$anon_id", "properties.$device_id", "properties.distinct_id"),
        event=("event", "event_name", "mp_event_name", "name"),
        timestamp=("properties.time",),
        known_user=("properties.$identified_id", "properties.$user_id", "properties.distinct_id"),
        message_id=("properties.$insert_id", "mp_insert_id"),
        page=("properties.$current_url", "properties.current_url_path"),
        received=("properties.mp_processing_time_ms", "properties.$mp_api_timestamp_ms"),
        is_utc=False,  # projects from before 2023 export in their own zone
        attributes={"properties.$app_version_string": "app_version", "properties.mp_country_code": "country"},
    ),
    Vendor(
        "Segment",
        marks=(
            *(f"anonymousId type {each}" for each in ("messageId", "name", "context", "properties")),
            *(
                f"anonymousId id {each}"
                for each in ("url path", "received_at", "event_text", "context_user_agent")
            ),
            *("anonymousId originalTimestamp", "userId messageId type", "userId type name"),
        ),
        user=("anonymousId",),
        event=("event", "name", "properties.path", "properties.url"),
        timestamp=("timestamp", "originalTimestamp"),
        known_user=("userId",),
        message_id=("messageId", "id"),
        user_agent=("context.userAgent",),
        attributes={
            "context.app.version": "app_version",
            "context.os.name": "os",
            "context.device.type": "device",
            "context.campaign.medium": "medium",
        },
    ),
)

# Other logs. Of the ids, all that are there count, as a vendor's do; of the rest, the first.
USUAL_NAMES = {
    "user": ("visitor_id", "visitor", "anonymous_id", "device_id", "session_id", "session"),
    "known_user": ("user", "user_id", "customer_id", "uid", "distinct_id"),
    "event": ("event", "event_name", "event_type"),
    "timestamp": (
        *("timestamp", "time", "event_time", "event_timestamp", "datetime", "ts"),
        *("occurred_at", "created_at"),
    ),
    "message_id": ("message_id", "insert_id"),
    "client": ("client",),
    "platform": ("platform",),
    PAGE: ("page_location", "page_url", "url", "page_path", "url_path", "path", "page"),
    USER_AGENT: ("user_agent",),
    DATE: ("date", "event_date", "day"),
}
# One of these is the event if a file has no better name. In MongoDB they would make `users` a log.
VAGUE_EVENT_NAMES = ("action", "activity", "name", "type")

# Snowplow's enriched events are TSV with no header. These are the places of the fields that we use.
SNOWPLOW_COLUMNS = 131
SNOWPLOW_HEADER = {
    **{0: "app_id", 1: "platform", 3: "collector_tstamp", 5: "event", 6: "event_id", 12: "user_id"},
    **{15: "domain_userid", 17: "network_userid", 18: "geo_country", 29: "page_url", 35: "page_urlpath"},
    **{47: "mkt_medium", 54: "se_action", 57: "se_value", 61: "tr_total", 77: "useragent", 79: "br_family"},
    **{98: "os_family", 101: "dvce_type", 108: "tr_currency", 124: "derived_tstamp", 126: "event_name"},
}
