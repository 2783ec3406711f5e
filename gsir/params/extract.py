from gsir.params.base import Count, Name, Section


class Extract(Section):
    data: Name
    encoder: Name
    points: Count | None
    passes: Count
